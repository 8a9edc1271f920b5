//! Draws each bout: the cells that each team covers, the fighters and their last shots.

use super::board::{Cell, SIDE};
use super::bout::{Bout, FIRST_SHOT, team_of};
use super::{Bouts, Seat, Skirmish};
use crate::Canvas;
use crate::drawing::palette::{AMBER, BLUE, GREEN, GROUND, NIGHT, RED, Rgba, STONE, TILE, mix};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;

const TEAMS: [Rgba; 2] = [BLUE, RED];
const PANEL: Vec2 = Vec2::splat(SIDE as f32 + 1.2);
const FIGHTER_RADIUS: f32 = 0.33;

fn middle_of(cell: Cell) -> Vec2 {
    let Cell(x, y) = cell - Cell::CENTRE;
    Vec2::new(x as f32, y as f32)
}

pub(super) fn draw(rules: &Skirmish, world: &mut World, canvas: &mut Canvas) {
    let mut seats = world.query::<(Entity, &Seat)>();
    let bouts = &world.resource::<Bouts>().0;
    for (index, bout) in bouts.iter().enumerate() {
        if canvas.panel(index, bouts.len(), PANEL) {
            draw_board(bout, canvas);
            (0..bout.size).for_each(|seat| draw_shot(bout, seat, canvas));
            (0..bout.size).for_each(|seat| draw_fighter(rules, bout, seat, canvas));
        }
    }
    for (entity, at) in seats.iter(world) {
        if canvas.panel(at.bout, bouts.len(), PANEL) {
            canvas.agent(entity, middle_of(bouts[at.bout].fighters[at.seat].cell), 0.5);
        }
    }
}

fn draw_board(bout: &Bout, canvas: &mut Canvas) {
    canvas.rectangle(Vec2::ZERO, Vec2::splat(SIDE as f32 + 0.2), GROUND);
    let is_near = canvas.pixels_per_unit() > 5.0;
    for cell in Cell::rectangle(Cell(0, 0), Cell(SIDE - 1, SIDE - 1)) {
        let at = middle_of(cell);
        if bout.pillars.has(cell) {
            canvas.rectangle(at, Vec2::splat(0.94), STONE);
        } else if is_near {
            let covers = |team: &usize| bout.standing(*team).any(|it| it.covers.has(cell));
            let color =
                (0..2).filter(covers).fold(TILE, |color, team| mix(color, TEAMS[team], 0.1));
            canvas.rectangle(at, Vec2::splat(0.94), color);
        }
        if bout.medkits.has(cell) {
            canvas.rectangle(at, Vec2::new(0.56, 0.18), GREEN);
            canvas.rectangle(at, Vec2::new(0.18, 0.56), GREEN);
        }
    }
}

fn draw_shot(bout: &Bout, seat: usize, canvas: &mut Canvas) {
    let shooter = &bout.fighters[seat];
    let shot = shooter.history[0].and_then(|choice| choice.checked_sub(FIRST_SHOT));
    if let Some(victim) = shot.and_then(|shot| bout.enemies(seat).nth(shot))
        && shooter.is_standing()
    {
        let [from, to] = [shooter.cell, bout.fighters[victim].cell].map(middle_of);
        let aside = 0.07 * (to - from).perp().normalize_or_zero();
        canvas.polygon(&[from, from + 2.0 * aside, to + aside], TEAMS[team_of(seat)]);
    }
}

fn draw_fighter(rules: &Skirmish, bout: &Bout, seat: usize, canvas: &mut Canvas) {
    let (fighter, color) = (&bout.fighters[seat], TEAMS[team_of(seat)]);
    let at = middle_of(fighter.cell);
    if !fighter.is_standing() {
        for arm in [Vec2::new(0.22, 0.22), Vec2::new(0.22, -0.22)] {
            canvas.line(at - arm, at + arm, 0.1, mix(color, TILE, 0.55));
        }
        return;
    }
    canvas.circle(at, FIGHTER_RADIUS, color);
    if canvas.pixels_per_unit() > 10.0 {
        let ammo = fighter.ammo as f32 / rules.magazine.0 as f32;
        for (rise, part, color) in [(0.42, fighter.health, GREEN), (-0.42, ammo, AMBER)] {
            let start = at + Vec2::new(-0.35, rise);
            canvas.line(start, start + Vec2::X * 0.7, 0.08, NIGHT);
            canvas.line(start, start + Vec2::X * 0.7 * part, 0.08, color);
        }
    }
}
