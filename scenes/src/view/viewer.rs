//! The viewer's state: what is in view, what is selected, and the picture of each frame.

use super::modes::{Mode, Modes};
use super::playback::Playback;
use super::sheet::{COLUMN, Sheet};
use super::{Opening, dashboard, inspector};
use crate::drawing::Marker;
use crate::drawing::cast::members;
use crate::drawing::lens::Lens;
use crate::drawing::palette::WHITE;
use crate::{Canvas, Error, LoadedScene};
use bevy_ecs::prelude::*;
use bevy_math::{Rect, Vec2};
use indicatif::ProgressIterator;
use std::time::Duration;
use throng::LastDecision;
use throng_sensors::Readings;

/// An agent can be clicked from this many pixels away, however small it is.
const CLICK_REACH: f32 = 12.0;
const NOTICE_TIME: Duration = Duration::from_secs(5);

/// The agent that was clicked, and which components it had of its own.
#[derive(Clone, Copy)]
struct Selection {
    entity: Entity,
    had_readings: bool,
    had_last_decision: bool,
}

pub(super) struct Viewer {
    pub(super) playback: Playback,
    pub(super) modes: Modes,
    pub(super) lens: Lens,
    pub(super) is_following: bool,
    pub(super) shows_overlay: bool,
    /// Where the mouse is, in pixels from the window's centre.
    pub(super) pointer: Option<Vec2>,
    pub(super) canvas: Canvas,
    pub(super) sheet: Sheet,
    selection: Option<Selection>,
    /// A message, and how much longer it is shown.
    notice: (String, Duration),
}

impl Viewer {
    pub(super) fn new(scene: &LoadedScene, opening: &Opening) -> Result<Self, Error> {
        let mut playback = Playback::new(scene)?;
        if opening.learns {
            playback.start_learning(scene)?;
        }
        let mut viewer = Self {
            modes: Modes::new(playback.simulation.engine()),
            playback,
            lens: Lens::of_pixels(opening.window.as_vec2()),
            is_following: false,
            shows_overlay: true,
            pointer: None,
            canvas: Canvas::new(None),
            sheet: Sheet::new(opening.window.as_vec2()),
            selection: None,
            notice: Default::default(),
        };
        if let Some(id) = opening.select {
            let engine = viewer.playback.simulation.engine();
            let found = engine.behaviors().find_map(|behavior| engine.entity(behavior, id));
            let missing =
                || Error::Input(format!("the scene starts with no agent whose id is {id}"));
            viewer.select(Some(found.ok_or_else(missing)?));
        }
        Ok(viewer)
    }

    /// Runs the first ticks, which begin the episodes, and chooses what is in view.
    pub(super) fn begin(&mut self, opening: &Opening) {
        let ticks = opening.ticks.unwrap_or(1);
        (0..ticks).progress_count(ticks).for_each(|_| self.playback.tick());
        self.playback.is_paused = opening.ticks.is_some();
        let survey = self.fit();
        let zoom = opening.zoom.unwrap_or(survey.legible_zoom(self.lens));
        self.zoom(zoom, None);
        if let Some(marker) = self.marker_in(&survey).filter(|_| zoom > 1.0) {
            self.lens.pin(marker.center, self.stage().center());
        }
    }

    pub(super) fn selected(&self) -> Option<Entity> {
        self.selection.map(|selection| selection.entity)
    }

    pub(super) fn select(&mut self, entity: Option<Entity>) {
        if entity == self.selected() {
            return;
        }
        let world = self.playback.simulation.world_mut();
        if let Some(old) = self.selection.take()
            && let Ok(mut agent) = world.get_entity_mut(old.entity)
        {
            if !old.had_readings {
                agent.remove::<Readings>();
            }
            if !old.had_last_decision {
                agent.remove::<LastDecision>();
            }
        }
        self.selection = entity.and_then(|entity| {
            let mut agent = world.get_entity_mut(entity).ok()?;
            let (had_readings, had_last_decision) =
                (agent.contains::<Readings>(), agent.contains::<LastDecision>());
            agent.insert_if_new((Readings::default(), LastDecision::default()));
            Some(Selection { entity, had_readings, had_last_decision })
        });
        self.is_following &= self.selection.is_some();
    }

    /// Selects the agent that is nearest a pixel, or none. The overlay hides what is under it.
    pub(super) fn click(&mut self, pixel: Vec2) {
        if self.sheet.covers(pixel) {
            return;
        }
        let distance = |marker: &Marker| self.lens.to_pixels(marker.center).distance(pixel);
        let reach = |marker: &Marker| (marker.radius * self.lens.pixels_per_unit).max(CLICK_REACH);
        let near = self.canvas.markers.iter().filter(|marker| distance(marker) <= reach(marker));
        self.select(near.min_by(|a, b| distance(a).total_cmp(&distance(b))).map(|it| it.entity));
    }

    /// Moves the drawing by some pixels.
    pub(super) fn pan(&mut self, pixels: Vec2) {
        self.lens.pin(self.lens.center, pixels);
        self.is_following = false;
    }

    pub(super) fn zoom(&mut self, factor: f32, about: Option<Vec2>) {
        self.lens.zoom(factor, about.unwrap_or(self.stage().center()));
    }

    pub(super) fn show_all(&mut self) {
        self.fit();
        self.is_following = false;
    }

    pub(super) fn switch_to(&mut self, mode: Mode) {
        let mut engine = self.playback.simulation.world_mut().resource_mut();
        match self.modes.switch_to(mode, &mut engine) {
            Ok(()) => self.playback.has_switched = true,
            Err(refusal) => self.notice = (refusal.to_string(), NOTICE_TIME),
        }
    }

    pub(super) fn scale_budget(&mut self, factor: f32) {
        self.modes.scale_budget(factor);
        self.switch_to(Mode::Budget);
    }

    /// Runs the ticks that are due, and paints the canvas and the sheet.
    pub(super) fn frame(&mut self, elapsed: Duration, window: Vec2) {
        self.lens.window = window;
        self.notice.1 = self.notice.1.saturating_sub(elapsed);
        self.playback.advance(elapsed);
        let (selected, world) = (self.selected(), self.playback.simulation.world_mut());
        let member = selected.and_then(|entity| members(world, Some(entity)).pop());
        if selected.is_some() && member.is_none() {
            self.select(None);
            self.notice = ("the selected agent has left the scene".into(), NOTICE_TIME);
        }
        if self.is_following {
            let survey = self.playback.simulation.survey();
            if let Some(marker) = self.marker_in(&survey) {
                self.lens.pin(marker.center, self.stage().center());
            }
        }

        self.canvas.clear(self.lens);
        self.playback.simulation.paint(&mut self.canvas);
        if self.canvas.is_full() {
            self.notice =
                ("there is too much to draw; zoom in".into(), elapsed.max(NOTICE_TIME / 10));
        }
        self.paint_selection();

        let mut sheet = Sheet::new(window);
        sheet.point_at(self.pointer);
        if self.shows_overlay {
            dashboard::write(self, &mut sheet);
            if let Some(member) = member {
                inspector::write(self.playback.simulation.world_mut(), &member, &mut sheet);
            }
        }
        if !self.notice.1.is_zero() {
            sheet.notice(&self.notice.0);
        }
        self.sheet = sheet;
    }

    fn paint_selection(&mut self) {
        let Some(marker) = self.marker_in(&self.canvas) else { return };
        let (canvas, pixel) = (&mut self.canvas, self.lens.pixels_per_unit.recip());
        if let Some(readings) = self.playback.simulation.world_mut().get::<Readings>(marker.entity)
        {
            readings.trace(|from, to, stroke| {
                let [from, to] = [from, to].map(|end| marker.place(end));
                canvas.line(from, to, 1.4 * pixel, stroke.color());
            });
        }
        // Four corners of a square.
        let reach = marker.radius + 6.0 * pixel;
        for way in [Vec2::ONE, Vec2::NEG_ONE, Vec2::ONE.perp(), Vec2::NEG_ONE.perp()] {
            let corner = marker.center + reach * way;
            for arm in [way.with_x(0.0), way.with_y(0.0)] {
                canvas.line(corner + pixel * arm, corner - 0.4 * reach * arm, 2.0 * pixel, WHITE);
            }
        }
    }

    /// The part of the window that the overlay leaves free, in pixels from its centre.
    fn stage(&self) -> Rect {
        let mut stage = Rect::from_center_size(Vec2::ZERO, self.lens.window);
        for (is_taken, side) in
            [(true, &mut stage.min.x), (self.selection.is_some(), &mut stage.max.x)]
        {
            if is_taken && self.shows_overlay && self.lens.window.x > 3.0 * COLUMN {
                *side -= COLUMN.copysign(*side);
            }
        }
        stage
    }

    fn fit(&mut self) -> Canvas {
        let survey = self.playback.simulation.survey();
        self.lens.fit(survey.extent, self.stage());
        survey
    }

    fn marker_in(&self, canvas: &Canvas) -> Option<Marker> {
        let entity = self.selected()?;
        canvas.markers.iter().find(|marker| marker.entity == entity).copied()
    }
}
