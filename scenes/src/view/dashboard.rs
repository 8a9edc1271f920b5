//! The cards on the left: the run's figures, the scheduling modes and the keys.

use super::graph;
use super::modes::Mode;
use super::sheet::{CHARACTER, Card, LINE, Sheet, WIDTH};
use super::viewer::Viewer;
use crate::drawing::palette::{AMBER, BLUE, GREEN, MIST, TILE, WHITE};
use bevy_math::Vec2;
use indicatif::HumanCount;
use throng::{Engine, Latency};

const KEYS: [[(&str, &str); 2]; 5] = [
    [("space", "pause"), ("click", "inspect")],
    [(".", "step"), ("F", "follow")],
    [("- +", "speed"), ("A", "show all")],
    [("drag", "pan"), ("H", "hide this")],
    [("wheel", "zoom"), ("Q", "quit")],
];

pub(super) fn write(viewer: &Viewer, sheet: &mut Sheet) {
    let mut card = sheet.card(true);
    figures(viewer, &mut card);
    card.rule();
    if let Some(curve) = &viewer.playback.curve {
        curve.write(&mut card);
        card.rule();
    }
    graph::write(&viewer.playback.costs, &mut card);
    if card.room_left() > LINE * (Mode::ALL.len() + 2) as f32 {
        card.rule();
        modes(viewer, &mut card);
    }
    sheet.add(card);

    let mut card = sheet.card(true);
    if card.room_left() >= LINE * KEYS.len() as f32 {
        for line in KEYS {
            for (x, (key, job)) in [0.0, 0.5 * WIDTH].into_iter().zip(line) {
                card.text(x, key, WHITE);
                card.text(x + 6.0 * CHARACTER, job, MIST);
            }
            card.advance(LINE);
        }
        sheet.add(card);
    }
}

fn figures(viewer: &Viewer, card: &mut Card) {
    let playback = &viewer.playback;
    let (report, count) = (playback.simulation.report(), |it: u64| HumanCount(it).to_string());
    let speed = match playback.speed {
        speed @ 1.0.. => format!("{speed}x"),
        speed => format!("1/{}x", speed.recip()),
    };
    let (state, color) = match playback.rates.map(|rates| rates.ticks / playback.ticks_per_second) {
        _ if playback.is_paused => ("paused".into(), AMBER),
        Some(real) if real < 0.8 * playback.speed && playback.speed >= 0.5 => {
            (format!("{real:.1}x of {speed}"), AMBER)
        }
        _ => (speed, GREEN),
    };
    card.title(report.scene, &state, color);
    card.row("agents", &count(report.agents as u64));
    card.row("decisions a second", &count(playback.decisions_per_second().round() as u64));
    card.row("tick", &count(report.ticks));
    card.row(
        "frames a second",
        &playback.rates.map_or("-".into(), |it| format!("{:.0}", it.frames)),
    );
    card.row("episodes", &count(report.episodes));
    card.row("mean reward", &report.score.mean_reward.map_or("-".into(), |it| format!("{it:.2}")));
    let backlog = playback.simulation.engine().stats().last_tick.backlog;
    card.row("waiting / faults", &format!("{} / {}", count(backlog as u64), count(report.faults)));
}

fn modes(viewer: &Viewer, card: &mut Card) {
    let engine = viewer.playback.simulation.engine();
    card.text(0.0, &timing(engine), MIST);
    card.advance(LINE + 4.0);
    for (key, mode) in Mode::ALL.into_iter().enumerate() {
        let is_current = mode == viewer.modes.current;
        if is_current {
            card.block(Vec2::new(-5.0, -1.0), Vec2::new(WIDTH + 10.0, LINE), TILE);
        }
        let name = viewer.modes.name(mode, engine.pool().workers() > 0);
        card.text(0.0, &key.to_string(), if is_current { BLUE } else { WHITE });
        card.text(2.0 * CHARACTER, &name, if is_current { BLUE } else { MIST });
        card.advance(LINE);
    }
}

/// What the engine says of the first behaviour.
fn timing(engine: &Engine) -> String {
    let timing =
        engine.behaviors().next().and_then(|first| engine.timing(first)).unwrap_or_default();
    let period = timing.period.map_or("on request".into(), |period| format!("every {period}"));
    let latency = match timing.latency {
        Latency::Ticks(ticks) => format!("latency {ticks}"),
        _ => "when ready".into(),
    };
    let workers = engine.pool().workers();
    format!("{period}, {latency}, {workers} worker{}", if workers == 1 { "" } else { "s" })
}
