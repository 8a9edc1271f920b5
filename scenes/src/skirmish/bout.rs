//! The rules of one bout. Orders that land on the same tick take effect together.

use super::Skirmish;
use super::board::{Cell, Cells, SIDE};
use throng::policies::Draws;

pub(super) const SEATS: usize = 7;
pub(super) const CHOICES: usize = 10;
/// The steps of choices 1 to 4: forward, right, back and left, as the fighter's team faces.
pub(super) const STEPS: [Cell; 4] = [Cell(0, 1), Cell(1, 0), Cell(0, -1), Cell(-1, 0)];
pub(super) const FIRST_STEP: usize = 1;
/// Choices 5 to 8 shoot at the first to the fourth enemy.
pub(super) const FIRST_SHOT: usize = 5;
pub(super) const RELOAD: usize = 9;
/// What a medkit restores, in lives.
const MEDKIT: f32 = 0.5;
/// How much a fighter minds harm to itself, against harm to an enemy.
const CAUTION: f32 = 0.5;

#[derive(Clone, Copy, Default)]
pub(super) struct Fighter {
    pub(super) cell: Cell,
    /// From 1 down to 0, which is fallen. An empty seat also has 0.
    pub(super) health: f32,
    pub(super) ammo: u64,
    /// The cells that it can shoot at.
    pub(super) covers: Cells,
    /// Its last two choices, the latest first.
    pub(super) history: [Option<usize>; 2],
    pub(super) harm_done: f32,
    pub(super) harm_taken: f32,
    /// The choice that landed on this tick.
    pub(super) order: Option<usize>,
    /// Its own reward for this tick.
    pub(super) reward: f32,
}

impl Fighter {
    pub(super) fn is_standing(&self) -> bool {
        self.health > 0.0
    }
}

/// Even seats are team 0 and odd seats team 1.
pub(super) fn team_of(seat: usize) -> usize {
    seat % 2
}

/// Team 1 sees the board turned half round, so that one policy can play either side.
pub(super) fn facing(seat: usize) -> i32 {
    if team_of(seat) == 0 { 1 } else { -1 }
}

#[derive(Clone, Default)]
pub(super) struct Bout {
    /// How many seats are taken.
    pub(super) size: usize,
    pub(super) fighters: [Fighter; SEATS],
    pub(super) pillars: Cells,
    pub(super) medkits: Cells,
    pub(super) ticks: u32,
}

impl Bout {
    pub(super) fn new(size: usize, rules: &Skirmish, mut draws: Draws) -> Self {
        let mut bout = Self { size, ..Self::default() };
        // Pillars stand on odd cells only, so none can close a way. Both halves are alike.
        for cell in Cell::rectangle(Cell(0, 0), Cell(SIDE - 1, SIDE / 2 - 1)) {
            if cell.0 % 2 == 1 && cell.1 % 2 == 1 && draws.uniform() < rules.pillars.0 {
                bout.pillars.set(cell, true);
                bout.pillars.set(cell.mirrored(), true);
            }
        }
        let medkit = Cell(draws.index(SIDE as usize) as i32, 4);
        bout.medkits.set(medkit, true);
        bout.medkits.set(medkit.mirrored(), true);
        for (seat, fighter) in bout.fighters[..size].iter_mut().enumerate() {
            let home = Cell((3 * (seat / 2) + draws.index(3)) as i32, 0);
            fighter.cell = if team_of(seat) == 0 { home } else { home.mirrored() };
            (fighter.health, fighter.ammo) = (1.0, rules.magazine.0);
            fighter.covers = bout.pillars.seen_from(fighter.cell, rules.range.0 as i32);
        }
        bout
    }

    pub(super) fn team(&self, team: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (team..self.size).step_by(2)
    }

    pub(super) fn enemies(&self, seat: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        self.team(1 - team_of(seat))
    }

    pub(super) fn standing(&self, team: usize) -> impl Iterator<Item = &Fighter> {
        self.team(team).map(|seat| &self.fighters[seat]).filter(|fighter| fighter.is_standing())
    }

    /// Whether the team had fighters, and has lost them all.
    pub(super) fn is_beaten(&self, team: usize) -> bool {
        self.team(team).len() > 0 && self.standing(team).next().is_none()
    }

    pub(super) fn is_wall(&self, cell: Cell) -> bool {
        !cell.is_on_board() || self.pillars.has(cell)
    }

    pub(super) fn seat_on(&self, cell: Cell) -> Option<usize> {
        self.fighters.iter().position(|fighter| fighter.is_standing() && fighter.cell == cell)
    }

    /// Where a choice would take a fighter, if it is a step to a free cell.
    fn destination(&self, seat: usize, choice: usize) -> Option<Cell> {
        let step = *STEPS.get(choice.checked_sub(FIRST_STEP)?)?;
        Some(self.fighters[seat].cell + step * facing(seat))
            .filter(|&cell| !self.is_wall(cell) && self.seat_on(cell).is_none())
    }

    /// Whom a choice would hit, if it is a shot that can be made.
    fn victim(&self, seat: usize, choice: usize) -> Option<usize> {
        let victim = self.enemies(seat).nth(choice.checked_sub(FIRST_SHOT)?)?;
        let (shooter, target) = (&self.fighters[seat], &self.fighters[victim]);
        (shooter.ammo > 0 && target.is_standing() && shooter.covers.has(target.cell))
            .then_some(victim)
    }

    pub(super) fn allows(&self, seat: usize, choice: usize, rules: &Skirmish) -> bool {
        match choice {
            0 => true,
            RELOAD => self.fighters[seat].ammo < rules.magazine.0,
            _ => self.destination(seat, choice).is_some() || self.victim(seat, choice).is_some(),
        }
    }

    /// The part of a life that one shot takes from a fighter.
    fn wound(&self, seat: usize, rules: &Skirmish) -> f32 {
        let is_outnumbered = self.team(team_of(seat)).len() < self.enemies(seat).len();
        1.0 / if is_outnumbered { rules.outnumbered_health } else { rules.health }.0 as f32
    }

    /// Carries out the orders. One that is no longer possible, after some latency, does nothing.
    pub(super) fn step(&mut self, rules: &Skirmish) {
        self.ticks += 1;
        self.fighters.iter_mut().for_each(|fighter| fighter.reward = 0.0);
        let orders =
            self.fighters.each_mut().map(|it| it.order.take().filter(|_| it.is_standing()));
        if orders == [None; SEATS] {
            return;
        }
        let victims: [_; SEATS] = std::array::from_fn(|seat| self.victim(seat, orders[seat]?));
        let goals: [_; SEATS] = std::array::from_fn(|seat| self.destination(seat, orders[seat]?));
        self.shoot(victims, rules);
        for (seat, fighter) in self.fighters.iter_mut().enumerate() {
            let Some(order) = orders[seat].filter(|_| fighter.is_standing()) else { continue };
            fighter.history = [Some(order), fighter.history[0]];
            if order == RELOAD {
                fighter.ammo = rules.magazine.0;
            }
            // Two who step onto one cell both stay where they are.
            let is_alone = goals.iter().filter(|&&goal| goal == goals[seat]).count() == 1;
            if let Some(cell) = goals[seat].filter(|_| is_alone) {
                fighter.cell = cell;
                fighter.covers = self.pillars.seen_from(cell, rules.range.0 as i32);
                if self.medkits.has(cell) && fighter.health < 1.0 {
                    self.medkits.set(cell, false);
                    fighter.health = (fighter.health + MEDKIT).min(1.0);
                }
            }
        }
    }

    fn shoot(&mut self, victims: [Option<usize>; SEATS], rules: &Skirmish) {
        /// Less health than this is rounding left over from the last shot.
        const SPENT: f32 = 1e-4;
        for seat in 0..self.size {
            let shooters = || (0..SEATS).filter(|&shooter| victims[shooter] == Some(seat));
            let (shots, wound) = (shooters().count() as f32, self.wound(seat, rules));
            let victim = &mut self.fighters[seat];
            let harm =
                if victim.health - shots * wound < SPENT { victim.health } else { shots * wound };
            victim.health -= harm;
            victim.harm_taken += harm;
            victim.reward -= CAUTION * harm;
            for shooter in shooters() {
                let shooter = &mut self.fighters[shooter];
                shooter.ammo -= 1;
                shooter.harm_done += harm / shots;
                shooter.reward += harm / shots;
            }
        }
    }
}
