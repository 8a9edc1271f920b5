//! The viewer's behaviour, with no window.

use super::Opening;
use super::modes::Mode;
use super::viewer::Viewer;
use crate::drawing::{Marker, draw_any};
use crate::{Canvas, Catalog, LoadedScene, Simulation};
use bevy_math::{UVec2, Vec2};
use std::time::Duration;
use throng::LastDecision;

const WINDOW: UVec2 = UVec2::new(1280, 720);
const SCENES: [&str; 6] = ["balance", "corridor", "forage", "pendulum", "recall", "skirmish"];

fn scene(name: &str, agents: usize) -> LoadedScene {
    let mut scene = Catalog::builtin().open(name).unwrap();
    (scene.options.agents, scene.options.threads) = (agents, Some(0));
    scene
}

fn opening() -> Opening {
    Opening {
        learns: false,
        ticks: Some(1),
        select: None,
        zoom: Some(1.0),
        window: WINDOW,
        screenshot: None,
    }
}

/// Paused after one tick, with all of the scene in view.
fn open(scene: &LoadedScene) -> Viewer {
    let opening = opening();
    let mut viewer = Viewer::new(scene, &opening).unwrap();
    viewer.begin(&opening);
    step(&mut viewer, 0);
    viewer
}

fn step(viewer: &mut Viewer, ticks: usize) {
    (0..ticks).for_each(|_| viewer.playback.step());
    viewer.frame(Duration::ZERO, WINDOW.as_vec2());
}

fn says(viewer: &Viewer, text: &str) -> bool {
    viewer.sheet.labels.iter().any(|label| label.text.contains(text))
}

fn click_on(viewer: &mut Viewer, index: usize) -> Marker {
    let marker = viewer.canvas.markers[index];
    viewer.click(viewer.lens.to_pixels(marker.center));
    marker
}

#[test]
fn a_click_shows_a_decision_and_changes_neither_the_layout_nor_the_run() {
    for name in SCENES {
        let scene = scene(name, 14);
        let mut viewer = open(&scene);
        assert_eq!(viewer.canvas.markers.len(), 14, "{name}");
        let clicked = click_on(&mut viewer, 5);
        assert_eq!(viewer.selected(), Some(clicked.entity), "{name}");
        step(&mut viewer, 0);
        assert!(says(&viewer, "waiting for its next decision"), "{name}");
        let now = viewer.canvas.markers.iter().find(|marker| marker.entity == clicked.entity);
        assert_eq!(now.unwrap().center, clicked.center, "{name}");
        step(&mut viewer, 20);
        assert!(says(&viewer, "seen, landed"), "{name}");

        viewer.select(None);
        let world = viewer.playback.simulation.world_mut();
        assert!(world.get::<LastDecision>(clicked.entity).is_none(), "{name}");
        step(&mut viewer, 20);
        let mut unwatched = Simulation::new(&scene).unwrap();
        (0..41).for_each(|_| unwatched.tick());
        let watched = viewer.playback.simulation.report();
        assert_eq!(watched.action_checksum, unwatched.report().action_checksum, "{name}");
    }
}

#[test]
fn the_modes_move_the_decisions_between_ticks() {
    let mut viewer = open(&scene("balance", 400));
    let mut busiest_tick = |mode| {
        viewer.switch_to(mode);
        step(&mut viewer, 30);
        viewer.playback.costs.iter().rev().take(10).map(|cost| cost.decisions).max()
    };
    assert_eq!(busiest_tick(Mode::AllAtOnce), Some(400));
    assert_eq!(busiest_tick(Mode::Staggered), Some(80));
    assert_eq!(busiest_tick(Mode::OneLongBatch), Some(400));
    assert_eq!(busiest_tick(Mode::AsLaunched), Some(80));
}

#[test]
fn every_scene_runs_in_every_mode() {
    for name in SCENES {
        let mut viewer = open(&scene(name, 14));
        for mode in Mode::ALL.into_iter().rev() {
            let before = viewer.playback.simulation.report().decisions;
            viewer.switch_to(mode);
            step(&mut viewer, 15);
            let report = viewer.playback.simulation.report();
            assert_eq!((viewer.modes.current, report.faults), (mode, 0), "{name}");
            assert!(report.decisions > before, "{name} stalled in {mode:?}");
        }
    }
}

#[test]
fn a_mode_that_is_refused_says_why() {
    let mut scene = scene("balance", 8);
    scene.options.lockstep = true;
    let mut viewer = open(&scene);
    viewer.switch_to(Mode::WhenReady);
    step(&mut viewer, 1);
    assert_eq!(viewer.modes.current, Mode::AsLaunched);
    assert!(says(&viewer, "lockstep needs a fixed latency"));
}

#[test]
fn ticks_follow_the_clock_and_the_speed() {
    let mut viewer = open(&scene("corridor", 1));
    let ticks_in_a_second = |viewer: &mut Viewer| {
        let before = viewer.playback.simulation.ticks_run();
        // No frame has two ticks, so none is dropped on a busy machine.
        (0..128).for_each(|_| viewer.playback.advance(Duration::from_secs(1) / 128));
        viewer.playback.simulation.ticks_run() - before
    };
    assert_eq!(ticks_in_a_second(&mut viewer), 0);
    viewer.playback.is_paused = false;
    assert_eq!(ticks_in_a_second(&mut viewer), 50);
    viewer.playback.scale_speed(2.0);
    assert_eq!(ticks_in_a_second(&mut viewer), 100);
}

#[test]
fn zooming_keeps_what_is_under_the_pointer_and_draws_only_what_is_in_view() {
    let mut viewer = open(&scene("balance", 400));
    let pointer = Vec2::new(200.0, -100.0);
    let under = viewer.lens.to_units(pointer);
    viewer.zoom(10.0, Some(pointer));
    step(&mut viewer, 0);
    assert!(viewer.lens.to_units(pointer).distance(under) < 1e-3);
    assert!((1..40).contains(&viewer.canvas.markers.len()));
    viewer.show_all();
    step(&mut viewer, 0);
    assert_eq!(viewer.canvas.markers.len(), 400);
}

#[test]
fn a_selected_agent_may_die() {
    let mut scene = scene("forage", 10);
    scene.set("episode_ticks", "5").unwrap();
    let mut viewer = open(&scene);
    click_on(&mut viewer, 0);
    viewer.is_following = true;
    step(&mut viewer, 10);
    assert!(viewer.selected().is_none() && says(&viewer, "has left the scene"));
}

#[test]
fn the_default_drawing_gives_every_agent_a_place_of_its_own() {
    for name in SCENES {
        let (mut viewer, mut canvas) = (open(&scene(name, 14)), Canvas::new(None));
        draw_any(viewer.playback.simulation.world_mut(), &mut canvas);
        let mut places = Vec::from_iter(canvas.markers.iter().map(|it| it.center.to_string()));
        places.sort();
        places.dedup();
        assert_eq!(places.len(), 14, "{name}");
    }
}

#[test]
fn values_and_choices_have_their_names_and_the_mouse_names_a_cell() {
    let mut viewer = open(&scene("forage", 14));
    click_on(&mut viewer, 5);
    step(&mut viewer, 20);
    for name in ["throttle", "sprint", "self.energy", "rays[", "grid."] {
        assert!(says(&viewer, name), "{name}");
    }
    let title = viewer.sheet.labels.iter().find(|label| label.text == "rays").unwrap().corner;
    // The middle of the seventh cell, which is the second ray's second tag.
    let cell = title + Vec2::new(65.0, super::sheet::LINE + 7.0) - 0.5 * WINDOW.as_vec2();
    viewer.pointer = Some(cell.with_y(-cell.y));
    step(&mut viewer, 0);
    assert!(says(&viewer, "rays[1].poison"));
}

#[test]
fn learning_shows_its_updates_and_a_script_cannot_learn() {
    let (mut scene, opening) = (scene("corridor", 256), Opening { learns: true, ..opening() });
    let mut viewer = Viewer::new(&scene, &opening).unwrap();
    let progress = |viewer: &Viewer| {
        let engine = viewer.playback.simulation.engine();
        engine.learning_progress(engine.behaviors().next().unwrap()).unwrap()
    };
    while progress(&viewer).updates == 0 {
        viewer.playback.step();
    }
    step(&mut viewer, 0);
    assert!(says(&viewer, &format!("{:.4}", progress(&viewer).mean_reward.unwrap())));

    scene.options.policy = crate::PolicyChoice::Scripted;
    assert!(Viewer::new(&scene, &opening).is_err_and(|error| error.to_string().contains("distil")));
}
