//! Settings in RON and in code, and the refusal of nonsense.

use serde::de::DeserializeOwned;
use std::fmt::Debug;
use throng::policies::text::parse_ron;
use throng_sensors::*;

#[track_caller]
pub(crate) fn assert_refused<T: DeserializeOwned + Debug>(text: &str, expected: &str) {
    let error = parse_ron::<T>(text).unwrap_err();
    assert!(error.contains(expected), "{text} gave: {error}");
}

#[test]
fn ron_reads_the_same_as_code() {
    let rays = parse_ron(r#"(tags: ["food"], length: 12, /* thin */ radius: 0, layers: 0b101,)"#);
    assert_eq!(rays, Ok(RaySettings::default().tags(["food"]).length(12.0).radius(0.0).layers(5)));
    let grid = parse_ron(r#"GridSettings(tags: ["a"], cells: (4, 6), encoding: Counting)"#);
    let expected =
        GridSettings::default().tags(["a"]).cells([4, 6]).encoding(GridEncoding::Counting);
    assert_eq!(grid, Ok(expected));
    let list = parse_ron("(max_entities: 3, features: [Distance])");
    assert_eq!(
        list,
        Ok(EntityListSettings::default().max_entities(3).features([EntityFeature::Distance]))
    );
    assert_eq!(parse_ron("()"), Ok(RaySettings::default()));
    let wall = Detectable::segment([0.0, 1.0], [2.0, 1.0], 0.0).unwrap();
    assert_eq!(parse_ron("Segment(from: (0, 1), to: (2, 1))"), Ok(wall));
}

#[test]
fn what_is_written_reads_back() {
    let settings =
        (RaySettings::default().tags(["\"é\""]), Detectable::cuboid([1.0, 2.0, 3.0]).unwrap());
    assert_eq!(parse_ron(&ron::to_string(&settings).unwrap()), Ok(settings));
}

#[test]
fn a_mistake_in_ron_is_refused_at_its_place() {
    assert_refused::<RaySettings>(
        "(\n  lenght: 3)",
        "2:3: unknown key `lenght`; did you mean `length`?",
    );
    assert_refused::<RaySettings>(
        "(\nradius: -1,\n\nlength: 2)",
        "2:11: `radius` is -1; it must be from 0 to",
    );
    assert_refused::<RaySettings>("(rays_per_side: 1000000)", "it must be from 0 to 512");
    assert_refused::<RaySettings>("(length: NaN)", "`length` is NaN");
    assert_refused::<RaySettings>("(length: 1, length: 2)", "duplicate");
    assert_refused::<RaySettings>(r#"(tags: ["a", "a"])"#, r#"`tags` lists "a" twice"#);
    assert_refused::<GridSettings>("()", "at least one name in `tags`");
    assert_refused::<GridSettings>(r#"(tags: ["a"], cells: (0, 4))"#, "`cells` is 0");
    assert_refused::<GridSettings>("(encoding: Countng)", "did you mean `Counting`?");
    assert_refused::<EntityListSettings>("(max_entities: 257)", "from 1 to 256");
    assert_refused::<EntityListSettings>("(features: [Tag])", "needs at least one name in `tags`");
    assert_refused::<EntityListSettings>("(features: [Present, Present])", "`Present` twice");
    assert_refused::<Detectable>("Circle(radius: -0.5)", "`radius` is -0.5");
    assert_refused::<Detectable>("Circle(radios: 1)", "did you mean `radius`?");
    assert_refused::<Detectable>("Cuboid(size: (1, inf, 1))", "`size` is inf");
}

#[test]
fn nonsense_in_code_is_an_error() {
    let error = RaySensor2d::new(RaySettings::default().rays_per_side(usize::MAX)).err().unwrap();
    assert!(error.to_string().ends_with("it must be from 0 to 512"));
    let tags: Vec<_> = (0..17).map(|tag| tag.to_string()).collect();
    let error =
        GridSensor2d::new(GridSettings::default().tags(tags).cells([1024, 1024])).err().unwrap();
    assert!(error.to_string().contains("from 1 to 16777216 floats"));
    assert!(EntityListSensor3d::new(EntityListSettings::default().range(0.0)).is_err());
    assert!(Detectable::capsule([0.0; 3], [f32::NAN; 3], 1.0).is_err());
    assert!(Space2d::reserve(&mut Default::default(), usize::MAX, 0, 1).is_err());
}
