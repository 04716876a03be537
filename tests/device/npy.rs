//! NumPy's `.npy` files. The expected bytes follow the description of the format in `numpy.lib.format`.

use std::fs;

use half::f16;
use kernelsmith::{Error, NpyElement, NpyReader, Result};

use crate::support::*;

/// A file in version 1 of the format. The dtype and the shape are Python source.
fn file_of(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn load<T: NpyElement>(bytes: &[u8]) -> Result<Vec<T>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    device().load_npy(&file)?.to_vec()
}

fn saved<T: NpyElement>(elements: &[T]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    device().array([elements.len()], elements).unwrap().save_npy(&file).unwrap();
    fs::read(file.path()).unwrap()
}

#[test]
fn a_bad_file_is_named_and_a_failed_save_keeps_the_old_one() -> Result<()> {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let (path, table) = (folder.path().join("a.npy"), device.array([2], &[1, 2])?);
    table.save_npy(&path)?;
    let message = device.load_npy::<f32>(&path).unwrap_err().to_string();
    assert_eq!(message, format!("cannot read {}: its dtype is '<i4', and must be f32", path.display()));
    assert!(take::on(9, &table).run().and_then(|failed| failed.save_npy(&path)).is_err());
    assert_eq!(device.load_npy::<i32>(&path)?.to_vec()?, [1, 2]);
    assert!(matches!(table.save_npy(folder.path().join("missing/a.npy")), Err(Error::File { action: "write", .. })));
    Ok(())
}

#[test]
fn each_kind_of_bad_file_gets_an_error_that_names_the_cause() {
    let nested = format!("{}'<f8'{}", "[('a', ".repeat(40), ")]".repeat(40));
    let bracketed = format!("{}1{}", "(".repeat(40), ",)".repeat(40));
    let cases = [
        (Vec::new(), "it is empty"),
        (b"1,2,3\n".to_vec(), "not a .npy file"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "claims to be 4294967295 bytes"),
        (b"\x93NUMPY\x01\x00\x40\x00{".to_vec(), "truncated inside its header"),
        (file_of(&nested, "(1,)", &[0; 8]), "dtype is structured"),
        (file_of("'<f8'", &bracketed, &[0; 8]), "more brackets"),
        (file_of("'<M8[ns]'", "(1,)", &[0; 8]), "its dtype is '<M8[ns]', and must be f64"),
        (file_of("'<f8'", "(-1,)", &[]), "illegal value for key shape"),
        (file_of("'<f8'", "(3,)", &[0; 16]), "truncated: shape [3] needs 24 bytes of data, and it holds 16"),
        (file_of("'<f8'", "(1,)", &[0; 16]), "extra bytes"),
        (file_of("'<f8'", "(1000000000000,)", &[0; 8]), "truncated"),
        (file_of("'<f8'", "(0, 4611686018427387904, 4)", &[]), "too large"),
        (file_of("'<f8'", "(1, 1, 1, 1, 1, 1, 1)", &[0; 8]), "rank 7"),
    ];
    for (bytes, cause) in cases {
        let error = load::<f64>(&bytes).unwrap_err();
        assert!(matches!(error, Error::File { .. }) && error.to_string().contains(cause), "{error} lacks: {cause}");
    }
    assert!(load::<bool>(&file_of("'|b1'", "(2,)", &[1, 2])).unwrap_err().to_string().contains("0x02 as a bool"));
}

#[test]
fn a_source_of_unknown_length_is_checked_as_it_is_read() {
    let read = |shape, data: &[u8]| NpyReader::new("pipe", &file_of("'|u1'", shape, data)[..], None)?.read::<u8>();
    assert_eq!(read("(2,)", &[3, 4]).unwrap(), ndarray::array![3, 4].into_dyn());
    assert!(read("(3,)", &[3, 4]).unwrap_err().to_string().contains("truncated"));
    assert!(read("(1,)", &[3, 4]).unwrap_err().to_string().contains("extra bytes"));
    assert!(read("(0, 4611686018427387904, 4)", &[]).unwrap_err().to_string().contains("too large"));
    assert!(matches!(read("(4611686018427387904,)", &[]), Err(Error::OutOfMemory { .. })));
}

#[test]
fn halves_and_sizes_have_numpys_dtypes() -> Result<()> {
    let halves = [f16::ONE, f16::from_f32(-2.0)];
    assert_eq!(load::<f16>(&file_of("'<f2'", "(2,)", &[0x00, 0x3c, 0x00, 0xc0]))?, halves);
    assert_eq!(load::<f16>(&file_of("'>f2'", "(2,)", &[0x3c, 0x00, 0xc0, 0x00]))?, halves);
    let bytes = saved(&halves);
    assert!(String::from_utf8_lossy(&bytes).contains("'descr': '<f2'") && bytes.ends_with(b"\n\x00\x3c\x00\xc0"));
    let message = load::<f16>(&saved(&[1u16])).unwrap_err().to_string();
    assert!(message.ends_with("its dtype is '<u2', and must be f16"));

    // There are enough of these to be read and written in several pieces.
    let sizes = Vec::from_iter((0..20_001).map(|index| usize::MAX - index));
    let bytes = saved(&sizes);
    assert_eq!(bytes, saved(&Vec::from_iter(sizes.iter().map(|size| *size as u64))));
    assert_eq!(load::<usize>(&bytes)?, sizes);
    assert_eq!(saved(&[-3isize]), saved(&[-3i64]));
    assert_eq!(load::<isize>(&saved(&[-3i64]))?, [-3]);
    Ok(())
}

#[cfg(unix)]
mod destinations {
    use std::io::{Read, Seek};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_replaced_file_keeps_its_mode_and_its_readers_keep_the_old_contents() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.npy");
        for mode in [0o600, 0o664] {
            fs::write(&path, "old").unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            let reader = fs::File::open(&path).unwrap();
            device().array([1], &[7])?.save_npy(&path)?;
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o7777, mode);
            assert_eq!(fs::read(&path).unwrap(), saved(&[7]));
            assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        Ok(())
    }

    #[test]
    fn symbolic_links_are_followed_even_if_their_target_is_missing() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::create_dir(at("data")).unwrap();
        for (target, link) in [("data/second", "first"), ("a.npy", "data/second"), ("loop", "loop")] {
            symlink(target, at(link)).unwrap();
        }
        for value in [1, 2] {
            device().array([1], &[value])?.save_npy(at("first"))?;
            assert!(at("first").is_symlink() && at("data/second").is_symlink());
            assert_eq!(fs::read(at("data/a.npy")).unwrap(), saved(&[value]));
        }
        for bad in ["loop", "data"] {
            assert!(matches!(device().array([1], &[1])?.save_npy(at(bad)), Err(Error::File { .. })));
        }
        Ok(())
    }

    #[test]
    fn pipes_and_open_descriptors_are_written_directly() -> Result<()> {
        let (device, (reader, writer)) = (device(), std::io::pipe().unwrap());
        let array = device.array([2], &[1, 2])?;
        array.save_npy(format!("/dev/fd/{}", writer.as_raw_fd()))?;
        drop(writer);
        assert_eq!(NpyReader::new("pipe", reader, None)?.read::<i32>()?, array.to_ndarray()?);

        let (mut nameless, mut bytes) = (tempfile::tempfile().unwrap(), Vec::new());
        array.save_npy(format!("/dev/fd/{}", nameless.as_raw_fd()))?;
        nameless.rewind().and_then(|()| nameless.read_to_end(&mut bytes)).unwrap();
        assert_eq!(bytes, saved(&[1, 2]));
        Ok(())
    }
}
