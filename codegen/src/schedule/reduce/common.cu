constexpr u32 TILE = 8192;
typedef words_of<Result> Words;
constexpr int WORDS = sizeof(Words) / 4;

