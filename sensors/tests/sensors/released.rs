//! Settings as release 0.1.0 wrote them, in postcard and in RON.
//!
//! Postcard has no names, so a field that is added or moved breaks the bytes that games have stored,
//! `non_exhaustive` or not. Fields of one type have different values in some sample, so a swap
//! shows. `docs/compatibility.md` says what to do if a test fails.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use throng::policies::text::parse_ron;
use throng_sensors::*;

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(hex: &str) -> Vec<u8> {
    let byte_at = |start| u8::from_str_radix(&hex[start..start + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte_at).collect()
}

/// Values are compared as `Debug` prints them, since `MotionSensor` has no `PartialEq`.
#[track_caller]
fn assert_stored_as<T: Serialize + DeserializeOwned + Debug>(value: T, hex: &str, ron: &str) {
    let expected = format!("{value:?}");
    assert_eq!(to_hex(&postcard::to_allocvec(&value).unwrap()), hex, "writing {expected}");
    let from_postcard: T = postcard::from_bytes(&from_hex(hex)).unwrap();
    assert_eq!(format!("{from_postcard:?}"), expected, "reading postcard");
    let from_ron: T = parse_ron(ron).unwrap();
    assert_eq!(format!("{from_ron:?}"), expected, "reading RON");
}

#[test]
fn rays() {
    let rays = RaySettings::default()
        .tags(["food", "wall"])
        .rays_per_side(5)
        .max_degrees(45.0)
        .length(12.0)
        .radius(0.25)
        .start_offset(1.5)
        .end_offset(-2.0)
        .alternating(false)
        .layers(300)
        .hit_from_inside(true);
    assert_stored_as(
        rays,
        "0204666f6f640477616c6c0500003442000040410000803e0000c03f000000c000ac0201",
        r#"(tags: ["food", "wall"], rays_per_side: 5, max_degrees: 45.0, length: 12.0,
          radius: 0.25, start_offset: 1.5, end_offset: -2.0, alternating: false, layers: 300,
          hit_from_inside: true)"#,
    );
}

#[test]
fn grids() {
    let grid = GridSettings::default()
        .tags(["food"])
        .cells([4, 6])
        .cell_size([0.5, 2.0])
        .half_height(3.0)
        .turns(false)
        .encoding(GridEncoding::Counting)
        .layers(9);
    assert_stored_as(
        grid,
        "0104666f6f6404060000003f0000004000004040000109",
        r#"(tags: ["food"], cells: (4, 6), cell_size: (0.5, 2.0), half_height: 3.0,
          turns: false, encoding: Counting, layers: 9)"#,
    );
    assert_stored_as(GridEncoding::OneHot, "00", "OneHot");
}

#[test]
fn entity_lists() {
    use EntityFeature::{Distance, Heading, Position, Present, Tag};
    let list = EntityListSettings::default()
        .max_entities(200)
        .range(7.5)
        .tags(["foe"])
        .features([Tag, Heading, Distance, Position, Present])
        .turns(false)
        .layers(6);
    assert_stored_as(
        list,
        "c8010000f0400103666f650504030201000006",
        r#"(max_entities: 200, range: 7.5, tags: ["foe"],
          features: [Tag, Heading, Distance, Position, Present], turns: false, layers: 6)"#,
    );
}

#[test]
fn boards() {
    let board = BoardSettings::default().rows(6).columns(7).kinds(3).layout(BoardLayout::Flat);
    assert_stored_as(board, "06070301", "(rows: 6, columns: 7, kinds: 3, layout: Flat)");
    assert_stored_as(BoardLayout::Planes, "00", "Planes");
}

#[test]
fn goals() {
    let goal = GoalSettings::default().tasks(5).target_dimensions(2).range(9.0).turns(false);
    assert_stored_as(
        goal,
        "05020000104100",
        "(tasks: 5, target_dimensions: 2, range: 9.0, turns: false)",
    );
}

#[test]
fn images() {
    let image = ImageSettings::default().width(160).height(90).grey(true).bottom_up(false);
    assert_stored_as(image, "a0015a0100", "(width: 160, height: 90, grey: true, bottom_up: false)");
}

/// Over the three samples, each of the eight switches is on in a pattern of its own.
#[test]
fn poses() {
    let pose = |bit: u8| {
        let is_on = |switch: u8| switch >> bit & 1 == 1;
        PoseSettings::default()
            .limbs(4)
            .root(is_on(0))
            .model_positions(is_on(1))
            .model_rotations(is_on(2))
            .model_velocities(is_on(3))
            .local_positions(is_on(4))
            .local_rotations(is_on(5))
            .local_velocities(is_on(6))
            .joint_floats(11)
            .unity_axes(is_on(7))
    };
    assert_stored_as(
        pose(0),
        "04000100010001000b01",
        "(limbs: 4, root: false, model_positions: true, model_rotations: false,
          model_velocities: true, local_positions: false, local_rotations: true,
          local_velocities: false, joint_floats: 11, unity_axes: true)",
    );
    assert_stored_as(
        pose(1),
        "04000001010000010b01",
        "(limbs: 4, root: false, model_positions: false, model_rotations: true,
          model_velocities: true, local_positions: false, local_rotations: false,
          local_velocities: true, joint_floats: 11, unity_axes: true)",
    );
    assert_stored_as(
        pose(2),
        "04000000000101010b01",
        "(limbs: 4, root: false, model_positions: false, model_rotations: false,
          model_velocities: false, local_positions: true, local_rotations: true,
          local_velocities: true, joint_floats: 11, unity_axes: true)",
    );
}

#[test]
fn motion() {
    let local = MotionSensor::new(Frame::Local).position().rotation();
    assert_stored_as(
        local,
        "0101010000",
        "(frame: Local, position: true, rotation: true, linear_velocity: false,
          angular_velocity: false)",
    );
    let world = MotionSensor::new(Frame::World).position().linear_velocity();
    assert_stored_as(
        world,
        "0001000100",
        "(frame: World, position: true, rotation: false, linear_velocity: true,
          angular_velocity: false)",
    );
}

#[test]
fn shapes() {
    let samples = [
        (Detectable::circle(1.5), "000000c03f", "Circle(radius: 1.5)"),
        (Detectable::rectangle([2.0, 3.0]), "010000004000004040", "Rectangle(size: (2.0, 3.0))"),
        (
            Detectable::segment([1.0, 2.0], [3.0, 4.0], 0.5),
            "020000803f0000004000004040000080400000003f",
            "Segment(from: (1.0, 2.0), to: (3.0, 4.0), radius: 0.5)",
        ),
        (Detectable::sphere(2.5), "0300002040", "Sphere(radius: 2.5)"),
        (
            Detectable::cuboid([1.0, 2.0, 3.0]),
            "040000803f0000004000004040",
            "Cuboid(size: (1.0, 2.0, 3.0))",
        ),
        (
            Detectable::capsule([1.0, 2.0, 3.0], [4.0, 5.0, 6.0], 0.25),
            "050000803f0000004000004040000080400000a0400000c0400000803e",
            "Capsule(from: (1.0, 2.0, 3.0), to: (4.0, 5.0, 6.0), radius: 0.25)",
        ),
    ];
    for (shape, hex, ron) in samples {
        let shape = shape.unwrap();
        assert_stored_as(shape, hex, ron);
        assert_stored_as(shape.geometry(), hex, ron);
    }
}

/// A file that leaves a key out relies on its default.
#[test]
fn defaults() {
    assert_stored_as(
        RaySettings::default(),
        "000300008c420000a0410000003f000000000000000001ffffffff0f00",
        "()",
    );
    assert_stored_as(
        GridSettings::default().tags(["a"]),
        "01016110100000803f0000803f0ad7233c0100ffffffff0f",
        r#"(tags: ["a"])"#,
    );
    assert_stored_as(EntityListSettings::default(), "080000a0410002000101ffffffff0f", "()");
    assert_stored_as(BoardSettings::default(), "08080200", "()");
    assert_stored_as(GoalSettings::default().tasks(1), "01000000a04101", "(tasks: 1)");
    assert_stored_as(ImageSettings::default(), "54540000", "()");
    assert_stored_as(PoseSettings::default(), "01000101000000000000", "()");
    assert_stored_as(MotionSensor::new(Frame::World), "0000000000", "()");
}
