//! What the spatial sensors cost in a moving crowd: as it grows, and against avian's spatial query.
//!
//! Every agent senses on every tick, on one thread. Our time is all of sensing: capturing and
//! sorting the bodies, and computing and checking the rows.

#[cfg(feature = "avian")]
mod avian;
mod swarm;

use crate::measure::median;
use crate::table::{Output, cells};
use bevy_math::Vec3;
use swarm::{Layout, Swarm, TAGS};
use throng_benches::Result;
use throng_sensors::*;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The side of the square that each agent has to itself; an agent is 1 wide, a ray 20 long
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=100))]
    spacing: u16,
    /// The rays on each side of the middle one
    #[arg(long, default_value_t = 3)]
    rays_per_side: usize,
    /// The ticks that are measured
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: u16,
}

impl Arguments {
    /// ML-Agents' default fan. A cast from inside a body hits it, as avian's does.
    fn rays(&self, radius: f32) -> RaySettings {
        let rays = RaySettings::default().tags(TAGS).rays_per_side(self.rays_per_side);
        rays.radius(radius).hit_from_inside(true)
    }

    fn layout(&self, agents: usize, is_planar: bool) -> Layout {
        Layout::new(agents, self.spacing.into(), is_planar)
    }
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    #[cfg(feature = "avian")]
    avian::run(arguments, output)?;
    let grid = GridSettings::default().tags(TAGS).cells([8, 8]).cell_size([2.0, 2.0]);
    let list = EntityListSettings::default();
    let sensors: [Contender; 4] = [
        ("rays, 2-D", true, &|layout| Swarm::new(layout, RaySensor2d::new(arguments.rays(0.0))?)),
        ("sphere casts, 3-D", false, &|layout| {
            Swarm::new(layout, RaySensor3d::new(arguments.rays(0.5))?)
        }),
        ("8 by 8 grid, 2-D", true, &|layout| Swarm::new(layout, GridSensor2d::new(grid.clone())?)),
        ("nearest 8, 2-D", true, &|layout| {
            Swarm::new(layout, EntityListSensor2d::new(list.clone())?)
        }),
    ];
    let headings = ["sensor            ", "ns an agent at 10,000", "at 100,000", "ratio"];
    let mut table = output.table("sensor-scaling", &headings)?;
    for (name, is_planar, start) in sensors {
        let mut small = start(arguments.layout(10_000, is_planar))?;
        let mut large = start(arguments.layout(100_000, is_planar))?;
        let round = |_| {
            // The large crowd has just emptied the caches, which would flatter the ratio.
            small.tick();
            [small.tick(), large.tick()]
        };
        let rounds: Vec<_> = (0..arguments.rounds).map(round).collect();
        let [few, many] = [0, 1].map(|size| median(rounds.iter().map(|round| round[size])));
        table.row(cells![name, few, many, median(rounds.iter().map(|[few, many]| many / few))])?;
    }
    far_bodies(arguments, &sensors, output)
}

/// A name, whether it is 2-D, and how to start a crowd with it.
type Contender<'a> = (&'a str, bool, &'a dyn Fn(Layout) -> Result<Swarm>);

/// The crowd of 10,000 alone, beside a heap of parked bodies, and beside one that is very far away.
fn far_bodies(arguments: &Arguments, sensors: &[Contender], output: &Output) -> Result {
    let headings = ["sensor            ", "ns an agent", "1,000 parked / plain", "one far / plain"];
    let mut table = output.table("far-bodies", &headings)?;
    for &(name, is_planar, start) in sensors {
        let new_swarm = || start(arguments.layout(10_000, is_planar));
        let mut swarms = [new_swarm()?, new_swarm()?, new_swarm()?];
        swarms[1].park(Vec3::splat(-10_000.0), 1000)?;
        swarms[2].park(Vec3::splat(1e15), 1)?;
        let rounds: Vec<_> =
            (0..arguments.rounds).map(|_| swarms.each_mut().map(Swarm::tick)).collect();
        let plain = median(rounds.iter().map(|round| round[0]));
        let [parked, far] =
            [1, 2].map(|case| median(rounds.iter().map(|round| round[case] / round[0])));
        table.row(cells![name, plain, parked, far])?;
    }
    Ok(())
}
