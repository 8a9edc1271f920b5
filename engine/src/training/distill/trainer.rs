//! The trainer of a distillation. It gives one behaviour's rows to the `course`, and plays the others.

use super::DistillationRequest;
use super::course::{Course, new_player, play};
use super::summary::Results;
use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::error::{Result, require};
use crate::training::player::Player;
use crate::training::{Exchange, Reply, Rows};
use throng_policies::learning::Export;
use throng_policies::text;

pub(super) struct Distiller {
    request: DistillationRequest,
    /// `None` until the game has the behaviour, and the teacher has loaded.
    course: Option<(BehaviorId, Course)>,
    /// The other behaviours play on with their own policies.
    others: ByBehavior<Player>,
    decisions: u64,
}

impl Distiller {
    pub(super) fn new(request: DistillationRequest) -> Self {
        Self { request, course: None, others: ByBehavior::default(), decisions: 0 }
    }

    pub(super) fn decisions(&self) -> u64 {
        self.decisions
    }

    pub(super) fn take_lines(&mut self) -> String {
        self.course.as_mut().map(|(_, course)| course.take_lines()).unwrap_or_default()
    }

    /// The student that was good enough, if one has been.
    pub(super) fn take_outcome(&mut self) -> Option<(Export, Results)> {
        let (_, course) = self.course.take()?;
        course.into_outcome(&self.request)
    }

    /// Begins the course, as soon as that is possible.
    pub(super) fn find_teacher(&mut self, exchange: &mut Exchange) -> Result {
        if self.course.is_some() {
            return Ok(());
        }
        let (behaviors, context) = exchange.behaviors_and_context();
        let behaviors = Vec::from_iter(behaviors);
        let Some(rows) = choose_behavior(&behaviors, self.request.behavior.as_deref())? else {
            return Ok(());
        };
        if let Some(teacher) = self.request.teacher.clone().or_else(|| rows.own_policy()) {
            self.course =
                Some((rows.id(), Course::new(teacher, rows, self.request.steps, context)?));
        }
        Ok(())
    }

    pub(super) fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply> {
        self.find_teacher(exchange)?;
        let Some((behavior, course)) = &mut self.course else { return Ok(Reply::Step) };
        let (behaviors, context) = exchange.behaviors_and_context();
        let mut reply = Reply::Step;
        for mut rows in behaviors {
            if rows.id() == *behavior {
                self.decisions += rows.deciding().len() as u64;
                reply = course.take_rows(&mut rows, &self.request, context)?;
                continue;
            }
            if self.others.get(rows.id()).is_none()
                && let Some(policy) = rows.own_policy()
            {
                self.others.insert(rows.id(), new_player(policy, &rows, context)?);
            }
            if let Some(player) = self.others.get_mut(rows.id()) {
                play(player, &mut rows);
            }
        }
        Ok(reply)
    }
}

/// `None` while the game has no behaviour.
fn choose_behavior<'a, 'r>(
    behaviors: &'a [Rows<'r>],
    wanted: Option<&str>,
) -> Result<Option<&'a Rows<'r>>> {
    let names = Vec::from_iter(behaviors.iter().map(Rows::name));
    let Some(wanted) = wanted else {
        require!(
            names.len() <= 1,
            Incomplete,
            "the game has the behaviours `{}`; choose one with `--behavior`",
            names.join("`, `")
        );
        return Ok(behaviors.first());
    };
    let chosen = behaviors.iter().find(|rows| rows.name() == wanted);
    require!(
        chosen.is_some() || names.is_empty(),
        UnknownName,
        "{}",
        text::unknown("behaviour", wanted, names)
    );
    Ok(chosen)
}
