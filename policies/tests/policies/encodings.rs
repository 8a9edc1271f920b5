//! The ways in which a file can store weights.

use crate::builder::*;
use crate::fixtures::fixture;
use crate::harness::*;
use crate::proto::{Entry, FLOAT, Tensor};
use std::path::Path;
use throng_policies::LoadErrorKind::{Format, Invalid, Io};
use throng_policies::{LoadError, Model, ModelSource, Policy};

/// Gives the tensor itself, and its product with the input, for which it is packed.
fn reading(tensor: Tensor) -> Graph {
    let graph = Graph::over(2).weights("w", Tensor { dims: vec![2], ..tensor });
    graph.node("cast = Cast(w) {\"to\": 1}\ny = MatMul(x, cast)").outputs("y, cast")
}

#[track_caller]
fn assert_reads(tensor: Tensor, [first, second]: [f32; 2]) {
    assert_gives(&reading(tensor), &[1.0, 2.0], &[first + 2.0 * second, first, second]);
}

#[test]
fn raw_data_of_every_element_type() {
    let tensors: [(i32, &[u8], [f32; 2]); 13] = [
        (1, &[0, 0, 0xc0, 0x3f, 0, 0, 0, 0xc0], [1.5, -2.0]),
        (2, &[1, 255], [1.0, 255.0]),
        (3, &[1, 255], [1.0, -1.0]),
        (4, &[1, 1, 255, 255], [257.0, 65535.0]),
        (5, &[1, 1, 255, 255], [257.0, -1.0]),
        (6, &[0, 0, 1, 0, 254, 255, 255, 255], [65536.0, -2.0]),
        (7, &[3, (-4_i64)].map(i64::to_le_bytes).concat(), [3.0, -4.0]),
        (9, &[0, 1], [0.0, 1.0]),
        (10, &[0, 0x3e, 0, 0xc0], [1.5, -2.0]),
        (11, &[0.25, -8.0].map(f64::to_le_bytes).concat(), [0.25, -8.0]),
        (12, &[0, 0, 0, 0x80, 0, 0, 0, 0], [2_147_483_648.0, 0.0]),
        (13, &[5, 6].map(u64::to_le_bytes).concat(), [5.0, 6.0]),
        (16, &[0xc0, 0x3f, 0, 0xc0], [1.5, -2.0]),
    ];
    for (element, raw, expected) in tensors {
        assert_reads(Tensor { element, raw: raw.to_vec(), ..Tensor::default() }, expected);
    }
}

#[test]
fn typed_arrays_of_every_element_type() {
    let of = |element| Tensor { element, ..Tensor::default() };
    assert_reads(Tensor { floats: vec![1.5, -2.0], ..of(1) }, [1.5, -2.0]);
    assert_reads(Tensor { doubles: vec![1.5, -2.0], ..of(11) }, [1.5, -2.0]);
    assert_reads(Tensor { ints: vec![300, -2], ..of(7) }, [300.0, -2.0]);
    assert_reads(Tensor { narrow: vec![0x3e00, 0xc000], ..of(10) }, [1.5, -2.0]);
    assert_reads(Tensor { narrow: vec![0x3fc0, 0xc000], ..of(16) }, [1.5, -2.0]);
    assert_reads(Tensor { narrow: vec![1, 0], ..of(9) }, [1.0, 0.0]);
    for element in [3, 5, 6] {
        assert_reads(Tensor { narrow: vec![100, -2], ..of(element) }, [100.0, -2.0]);
    }
    for element in [2, 4] {
        assert_reads(Tensor { narrow: vec![200, 2], ..of(element) }, [200.0, 2.0]);
    }
    for element in [12, 13] {
        assert_reads(Tensor { unsigned: vec![70_000, 2], ..of(element) }, [70_000.0, 2.0]);
    }
    let surplus = reading(Tensor { ints: vec![1, 2, 3], ..of(7) });
    assert_refused(surplus.load(), Invalid, &["`w`", "more values"]);
}

#[test]
fn weights_may_be_listed_as_inputs_and_aliased() {
    let graph = Graph::over(2).input("w", &[2]).weights("w", floats(&[2], &[3.0, 4.0]));
    let model =
        graph.node("alias = Identity(w)\ny = MatMul(x, alias)").outputs("y").load().unwrap();
    assert_close(&Game::new(&model).decide(&Row::of(&[1.0, 2.0])).continuous, &[11.0]);
}

/// A model whose weights start at byte 4 of the file `location`.
fn external(location: &str) -> Graph {
    let entry = |(key, value): (&str, &str)| Entry { key: key.into(), value: value.into() };
    let external = [("location", location), ("offset", "4")].map(entry).to_vec();
    reading(Tensor { element: FLOAT, external, location: 1, ..Tensor::default() })
}

fn data() -> Vec<u8> {
    floats(&[], &[9.0, 3.0, 4.0]).raw
}

/// A folder that holds `models/weights/w.data` and `secret.data`.
fn folder() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("models/weights")).unwrap();
    std::fs::write(root.path().join("models/weights/w.data"), data()).unwrap();
    std::fs::write(root.path().join("secret.data"), data()).unwrap();
    root
}

fn load_in(root: &Path, location: &str) -> Result<Model, LoadError> {
    std::fs::write(root.join("models/a.onnx"), external(location).bytes()).unwrap();
    Model::load(root.join("models/a.onnx"))
}

#[test]
fn external_weights_come_from_the_folder_or_as_bytes() {
    let (root, source) = (folder(), external("w.data").source());
    assert_eq!(source.external_file_names(), ["w.data"]);
    assert_refused(source.compile(), Io, &["`w.data`", "external_file"]);
    let names = ["weights/w.data", "./weights/w.data", "weights\\w.data"];
    let models = names.map(|name| load_in(root.path(), name));
    for model in models.into_iter().chain([source.external_file("w.data", data()).compile()]) {
        assert_close(&Game::new(&model.unwrap()).decide(&Row::of(&[1.0, 2.0])).continuous, &[11.0]);
    }
}

#[test]
fn an_exported_model_is_the_same_from_bytes_as_from_its_folder() {
    let read = |name| std::fs::read(fixture(name)).unwrap();
    let source = ModelSource::from_bytes("external", read("external.onnx")).unwrap();
    let given = source.external_file("external.onnx.data", read("external.onnx.data"));
    let (given, found) = (given.compile().unwrap(), Model::load(fixture("external.onnx")).unwrap());
    let row = Row::random(&found, 1);
    assert_eq!(Game::new(&given).decide(&row), Game::new(&found).decide(&row));
    assert_eq!(given.fingerprint(), found.fingerprint());
}

#[test]
fn external_weights_outside_the_folder_are_refused() {
    let root = folder();
    let absolute = root.path().join("secret.data").display().to_string();
    for location in ["../secret.data", "..\\secret.data", "weights/../../secret.data", &absolute] {
        assert_refused(load_in(root.path(), location), Invalid, &["outside the model's folder"]);
    }
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_folder_is_refused() {
    let root = folder();
    std::os::unix::fs::symlink("../secret.data", root.path().join("models/link.data")).unwrap();
    assert_refused(load_in(root.path(), "link.data"), Invalid, &["outside the model's folder"]);
}

#[test]
fn missing_or_damaged_external_weights_are_named() {
    let root = folder();
    assert_refused(load_in(root.path(), "gone.data"), Io, &["`gone.data`", "beside the model"]);
    assert_refused(load_in(root.path(), "weights"), Io, &["not a regular file"]);
    let given = |bytes: &[u8]| external("w.data").source().external_file("w.data", bytes).compile();
    assert_refused(given(&data()[..11]), Format, &["`w.data`", "11 bytes", "12"]);
    // A pointer can be longer than the small tensor that it stands for.
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n";
    assert_refused(given(pointer), Format, &["`w.data`", "git lfs pull"]);
}
