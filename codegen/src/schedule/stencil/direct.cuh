//: Window
template <typename T, int N>
struct Window : Neighbourhood<N> {
    const Field<T, N>* field;
    const isize* stride;
    Index item, row;

    __device__ T operator[](Array<isize, N> offset) const {
        isize at[N];
        for (int axis = 0; axis < N; ++axis) at[axis] = isize(this->position.at[axis]) + offset.at[axis];
        return read_anywhere(*field, this->shape.at, at, [&](const isize* inside) { return Item<T>(*field, stride, item).cell(row, inside); });
    }
};

//: Tile
template <typename T, int RZ, int RY, int RX>
struct Tile {
    template <bool INNER>
    __device__ void fill(const Field<T, RANK>&, const isize*, const Grid&, const Index*) {}
    __device__ void fill_ghosts(const Field<T, RANK>&, const isize*, const Grid&, const Index*) {}

    __device__ Window<T, RANK> window(const Field<T, RANK>& field, const isize* stride, const Grid& grid, const Cell& cell, u32 input) const {
        constexpr int radius[3] = {RZ, RY, RX};
        Window<T, RANK> window;
        window.place(grid, cell, radius, input);
        window.field = &field, window.stride = stride, window.item = cell.item, window.row = cell.global[1];
        return window;
    }
};
