//! A call allocates nothing, for each model in the folder `$THRONG_SHARED/policies`.

use throng::policies::ModelSource;
use throng_benches::allocator::Counting;
use throng_benches::bare::BarePolicy;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

#[test]
#[ignore = "needs THRONG_SHARED"]
fn shared_models_allocate_nothing() {
    const ROWS: usize = 100;
    let folder =
        std::path::PathBuf::from(std::env::var_os("THRONG_SHARED").expect("THRONG_SHARED"));
    let files =
        std::fs::read_dir(folder.join("policies")).unwrap().map(|entry| entry.unwrap().path());
    let files =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "onnx")));
    assert!(!files.is_empty());
    for path in files {
        let source = ModelSource::open(&path).unwrap();
        let cases = std::fs::read(path.with_extension("cases.json")).unwrap();
        let cases: serde_json::Value = serde_json::from_slice(&cases).unwrap();
        let mut probe =
            source.probe(&Vec::from_iter(cases["outputs"].as_object().unwrap().keys())).unwrap();
        let (inputs, mut outputs) =
            (vec![0.5; ROWS * probe.inputs().width()], vec![0.0; ROWS * probe.outputs().width()]);
        assert_eq!(
            ALLOCATOR.allocations_in(|| probe.run(ROWS, &inputs, &mut outputs)),
            0,
            "{path:?}"
        );

        let model = source.observe_all_inputs().compile().unwrap();
        let mut policy = BarePolicy::new(model.clone(), model.spec(), ROWS).unwrap();
        assert_eq!(ALLOCATOR.allocations_in(|| policy.run(|_| {})), 0, "{path:?}");
    }
}
