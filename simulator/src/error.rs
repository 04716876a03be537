//! The driver's status codes, and errors that explain one.

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Status {
            pub const SUCCESS: Self = Self(0);
            $(pub const $name: Self = Self($code);)*

            /// The status's name and description, each ending in a NUL.
            pub fn describe(self) -> Option<(&'static str, &'static str)> {
                match self {
                    Self::SUCCESS => Some(("CUDA_SUCCESS\0", "no error\0")),
                    $(Self::$name => Some((
                        concat!("CUDA_ERROR_", stringify!($name), "\0"),
                        concat!($text, "\0"),
                    )),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    INVALID_VALUE = 1, "invalid argument";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "the driver is not initialised";
    STUB_LIBRARY = 34, "the library is a stub";
    NO_DEVICE = 100, "no device was found";
    INVALID_DEVICE = 101, "invalid device ordinal";
    INVALID_IMAGE = 200, "invalid kernel image";
    INVALID_CONTEXT = 201, "invalid context";
    NO_BINARY_FOR_GPU = 209, "the image holds no code for this device";
    ECC_UNCORRECTABLE = 214, "uncorrectable memory error";
    INVALID_PTX = 218, "invalid PTX";
    UNSUPPORTED_PTX_VERSION = 222, "the PTX is newer than the driver";
    FILE_NOT_FOUND = 301, "file not found";
    INVALID_HANDLE = 400, "invalid handle";
    ILLEGAL_STATE = 401, "the call is not allowed in this state";
    NOT_FOUND = 500, "no symbol has that name";
    ILLEGAL_ADDRESS = 700, "illegal memory access";
    LAUNCH_OUT_OF_RESOURCES = 701, "the launch needs too many resources";
    LAUNCH_TIMEOUT = 702, "the launch ran for too long";
    CONTEXT_IS_DESTROYED = 709, "the context is destroyed";
    ASSERT = 710, "a kernel's assertion failed";
    MISALIGNED_ADDRESS = 716, "misaligned address";
    LAUNCH_FAILED = 719, "the launch failed";
    NOT_SUPPORTED = 801, "not supported";
    SYSTEM_DRIVER_MISMATCH = 803, "the driver does not match its kernel module";
    STREAM_CAPTURE_UNSUPPORTED = 900, "not allowed while a stream is being captured";
    STREAM_CAPTURE_INVALIDATED = 901, "the capture failed earlier";
    CAPTURED_EVENT = 907, "not allowed on an event that was recorded in a capture";
    UNKNOWN = 999, "unknown error";
}

#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    pub message: String,
}

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

impl Status {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { status: self, message: message.into() }
    }
}

/// Returns an error with the given status unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $status:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Status::$status.because(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
