//! The asset loader's settings as release 0.1.0 wrote them, in order and by name.

use throng::ModelLoaderSettings;
use throng::policies::Precision;
use throng::policies::text::parse_ron;

#[test]
fn loader_settings_keep_their_bytes_and_keys() {
    let samples = [
        (Precision::F32, true, [0, 1], "(precision: F32, read_manifest: true)"),
        (Precision::Int16, false, [1, 0], "(precision: Int16, read_manifest: false)"),
    ];
    for (precision, read_manifest, bytes, ron) in samples {
        let mut settings = ModelLoaderSettings::default();
        settings.precision = precision;
        settings.read_manifest = read_manifest;
        assert_eq!(postcard::to_allocvec(&settings).unwrap(), bytes);
        assert_eq!(postcard::from_bytes::<ModelLoaderSettings>(&bytes).unwrap(), settings);
        assert_eq!(parse_ron(ron), Ok(settings));
    }
}
