//! What a fighter observes, and the script that plays from it. `docs/scenes.md` has the layout.

use super::Skirmish;
use super::board::{Cell, SIDE};
use super::bout::{Bout, CHOICES, FIRST_SHOT, FIRST_STEP, RELOAD, SEATS, STEPS, facing, team_of};
use throng::Cursor;
use throng::policies::Decision;

/// How many cells a fighter sees to each side.
const REACH: i32 = 5;
const MAP_CELLS: usize = (2 * REACH as usize + 1).pow(2);
const CHANNELS: usize = 6;
const COMPASS: [Cell; 8] = [
    Cell(0, 1),
    Cell(1, 1),
    Cell(1, 0),
    Cell(1, -1),
    Cell(0, -1),
    Cell(-1, -1),
    Cell(-1, 0),
    Cell(-1, 1),
];
/// The map, then two distances for each compass point, then whether the fighter is under threat.
pub(super) const SURROUNDINGS: usize = CHANNELS * MAP_CELLS + 2 * COMPASS.len() + 1;
const PER_FIGHTER: usize = 16 + 2 * CHOICES;
/// Each seat, then five figures of the whole bout.
pub(super) const FIGHTERS: usize = SEATS * PER_FIGHTER + 5;
/// The most fighters on a team, by which counts are scaled.
const TEAM: f32 = SEATS.div_ceil(2) as f32;

/// How many of a team can shoot at a cell, as a part of a full team.
fn cover(bout: &Bout, team: usize, cell: Cell) -> f32 {
    bout.standing(team).filter(|it| it.ammo > 0 && it.covers.has(cell)).count() as f32 / TEAM
}

fn in_boards(step: Cell) -> [f32; 2] {
    [step.0, step.1].map(|cells| cells as f32 / (SIDE - 1) as f32)
}

pub(super) fn surroundings(bout: &Bout, seat: usize, cursor: &mut Cursor) {
    let (here, own, other) = (bout.fighters[seat].cell, team_of(seat), 1 - team_of(seat));
    let (map, rest) = cursor.rest().split_at_mut(CHANNELS * MAP_CELLS);
    for (index, step) in Cell::rectangle(Cell(-REACH, -REACH), Cell(REACH, REACH)).enumerate() {
        let cell = here + step * facing(seat);
        if bout.is_wall(cell) {
            map[index] = 1.0;
            continue;
        }
        let mut write = |channel: usize, value| map[channel * MAP_CELLS + index] = value;
        if let Some(seat) = bout.seat_on(cell) {
            write(if team_of(seat) == own { 1 } else { 2 }, bout.fighters[seat].health);
        }
        write(3, bout.medkits.has(cell).into());
        write(4, cover(bout, own, cell));
        write(5, cover(bout, other, cell));
    }
    for (direction, distances) in COMPASS.into_iter().zip(rest.chunks_exact_mut(2)) {
        let line = (1..).map(|steps| here + direction * steps * facing(seat));
        let mut open = line.take_while(|&cell| !bout.is_wall(cell));
        distances[0] = open.clone().count() as f32 / SIDE as f32;
        let enemy = open.position(|cell| bout.seat_on(cell).is_some_and(|it| team_of(it) == other));
        distances[1] = enemy.map_or(1.0, |free| free as f32 / SIDE as f32);
    }
    rest[2 * COMPASS.len()] = (cover(bout, other, here) > 0.0).into();
}

/// The fighter itself, then its enemies in the order of the shots, then its team-mates.
pub(super) fn fighters(bout: &Bout, seat: usize, rules: &Skirmish, cursor: &mut Cursor) {
    let (me, own, other) = (&bout.fighters[seat], team_of(seat), 1 - team_of(seat));
    let mates = bout.team(own).filter(|&mate| mate != seat);
    for shown in [seat].into_iter().chain(bout.enemies(seat)).chain(mates) {
        let (it, team) = (&bout.fighters[shown], team_of(shown));
        if !it.is_standing() {
            cursor.zeros(PER_FIGHTER);
            continue;
        }
        let [right, ahead] = in_boards((it.cell - me.cell) * facing(seat));
        let targets = bout.standing(1 - team).filter(|enemy| it.covers.has(enemy.cell)).count();
        cursor
            .push((true, team == other, it.health, right, ahead))
            .push((right * right + ahead * ahead).sqrt())
            .push(in_boards((it.cell - Cell::CENTRE) * facing(seat)))
            .push((it.ammo as f32 / rules.magazine.0 as f32, it.ammo == 0))
            .push((me.covers.has(it.cell), targets as f32 / TEAM))
            .push((cover(bout, 1 - team, it.cell), cover(bout, team, it.cell)))
            .push((it.harm_done, it.harm_taken))
            .one_hot(it.history[0], CHOICES)
            .one_hot(it.history[1], CHOICES);
    }
    cursor.zeros((SEATS - bout.size) * PER_FIGHTER);
    for team in [own, other] {
        let health = bout.standing(team).fold(0.0, |sum, fighter| sum + fighter.health);
        cursor.push((bout.standing(team).count() as f32 / TEAM, health / TEAM));
    }
    cursor.push(bout.ticks as f32 / rules.episode_ticks.0 as f32);
}

/// An enemy as the script reads it from the row.
struct Enemy {
    shot: usize,
    health: f32,
    offset: [f32; 2],
    distance: f32,
}

/// Shoots the weakest enemy in sight, or else reloads, or else closes in on the nearest.
pub(super) fn fight(decision: &mut Decision) {
    let (mask, mut draws) = (decision.mask, decision.draws);
    let others = decision.observation[SURROUNDINGS..].chunks_exact(PER_FIGHTER).skip(1);
    let enemies =
        (FIRST_SHOT..RELOAD).zip(others).filter(|(_, row)| row[1] == 1.0).map(|(shot, row)| {
            Enemy { shot, health: row[2], offset: [row[3], row[4]], distance: row[5] }
        });
    let in_sight = enemies.clone().filter(|enemy| mask[enemy.shot]);
    let shot = in_sight.min_by(|a, b| a.health.total_cmp(&b.health)).map(|enemy| enemy.shot);
    let advance = || {
        let Enemy { offset, distance, .. } =
            enemies.min_by(|a, b| a.distance.total_cmp(&b.distance))?;
        // The noise gets it round pillars, and out of step with a team-mate who wants its cell.
        let gains =
            (FIRST_STEP..).zip(STEPS).filter(|&(choice, _)| mask[choice]).map(|(choice, step)| {
                let gain = (step.0 as f32 * offset[0] + step.1 as f32 * offset[1]) / distance;
                (choice, gain + draws.uniform())
            });
        gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(choice, _)| choice)
    };
    let choice = shot.or(mask[RELOAD].then_some(RELOAD)).or_else(advance);
    decision.discrete[0] = choice.unwrap_or(0) as u32;
}
