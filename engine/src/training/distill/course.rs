//! The course of a distillation. It scores random play and the teacher, and then teaches and scores
//! one student after another. Every episode begins anew with each of those phases.

use super::DistillationRequest;
use super::scoring::{Score, Scoring};
use super::student::{self, Student};
use super::summary::{Results, Scored};
use crate::core::Context;
use crate::error::{Error, Refusal, Result, require};
use crate::learning::Plan;
use crate::training::player::{Manner, Player};
use crate::training::trainer_memory::request_memory;
use crate::training::{Reply, Rows, warn};
use std::sync::Arc;
use throng_policies::learning::Export;
use throng_policies::{Draws, Policy, RandomPolicy};

/// Keeps the students' random streams apart from the agents'.
const STUDENT_STREAM: u64 = u64::MAX - 2;
const MIN_EPISODES: usize = 200;
const EPISODES_PER_AGENT: usize = 8;
/// The teacher must lead random play by this many standard errors.
const MIN_LEAD: f64 = 3.0;
/// A score is exact enough once this many standard errors fit in the margin, or in its distance
/// from the score that is needed.
const SURE: f64 = 3.0;
const MAX_ROUNDS: usize = 16;

pub(super) struct Course {
    teacher: Player,
    phase: Phase,
    /// The students that are still to be tried, cheapest first.
    plans: std::vec::IntoIter<Plan>,
    episodes_in_a_round: usize,
    /// Random play, the teacher, and then each student.
    scored: Vec<Scored>,
    /// What is still to be printed.
    lines: String,
}

enum Phase {
    Starting,
    ScoreRandom(Player, Scoring),
    ScoreTeacher(Scoring),
    Teach(Box<Student>),
    ScoreStudent { name: String, export: Export, player: Player, scoring: Scoring },
    Chosen(Export),
}

pub(super) fn new_player(
    policy: Arc<dyn Policy>,
    rows: &Rows,
    context: &Context,
) -> Result<Player> {
    let player = Player::new(policy, rows.spec(), context.is_lockstep());
    player.map_err(|cause| Error::Mismatch { behavior: rows.name().to_owned(), cause })
}

pub(super) fn play(player: &mut Player, rows: &mut Rows) {
    player.grow(rows.slots());
    player.play(rows, Manner::AsInPlay, |_| true);
    player.answer(rows);
}

/// `None` for a script.
fn multiply_adds(policy: &dyn Policy) -> Option<u64> {
    (policy.weight_bytes() > 0).then(|| policy.step_costs().iter().sum())
}

/// The margin, as a difference of scores.
fn allowed_loss(request: &DistillationRequest, teacher: f64, random: f64) -> f64 {
    request.margin / 100.0 * (teacher - random)
}

fn describe(plan: &Plan) -> String {
    let hidden = Vec::from_iter(plan.actor().hidden().iter().map(usize::to_string)).join("x");
    match plan.actor().memory {
        0 => format!("student of {hidden}"),
        memory => format!("student of {hidden}, memory {memory}"),
    }
}

impl Course {
    pub(super) fn new(
        teacher: Arc<dyn Policy>,
        rows: &Rows,
        steps: u64,
        context: &Context,
    ) -> Result<Self> {
        let teacher = new_player(teacher, rows, context)?;
        let policy = teacher.policy();
        for warning in policy.warnings(rows.spec()) {
            warn(format_args!("`{}`: {warning}", policy.name()));
        }
        let mut plans = student::plans(rows.name(), rows.spec(), steps, policy.memory_size() > 0)?;
        let cost = multiply_adds(policy).unwrap_or(u64::MAX);
        plans.retain(|plan| (plan.actor().row_cost() as u64) < cost);
        require!(
            !plans.is_empty(),
            Unsupported,
            "the teacher has only {cost} multiply-adds, and no student is smaller"
        );
        Ok(Self {
            teacher,
            phase: Phase::Starting,
            plans: plans.into_iter(),
            episodes_in_a_round: 0,
            scored: Vec::new(),
            lines: String::new(),
        })
    }

    pub(super) fn take_lines(&mut self) -> String {
        std::mem::take(&mut self.lines)
    }

    /// The student that was good enough, if one has been.
    pub(super) fn into_outcome(self, request: &DistillationRequest) -> Option<(Export, Results)> {
        let needed_score = self.needed_score(request)?;
        let Phase::Chosen(export) = self.phase else { return None };
        let [random, teacher, students @ ..] = &self.scored[..] else { return None };
        let results = Results {
            student: students.last()?.clone(),
            teacher: teacher.clone(),
            random: random.clone(),
            students: students.to_vec(),
            margin: request.margin,
            needed_score,
        };
        Some((export, results))
    }

    pub(super) fn take_rows(
        &mut self,
        rows: &mut Rows,
        request: &DistillationRequest,
        context: &mut Context,
    ) -> Result<Reply> {
        let score = match &mut self.phase {
            Phase::Starting => return self.start(rows, request, context),
            Phase::Teach(student) => {
                let batch = student.plan().config().batch;
                request_memory(
                    rows,
                    Student::bytes(student.plan(), rows.slots(), context.pool()),
                    batch,
                    context,
                )?;
                self.teacher.grow(rows.slots());
                self.teacher.play(rows, Manner::AsTeacher, |_| true);
                student.take_rows(rows, &self.teacher)?;
                if !student.has_finished() {
                    return Ok(Reply::Step);
                }
                let (name, export) = (describe(student.plan()), student.export(rows));
                let model = export.load(&name).map_err(Error::training)?;
                let player = new_player(Arc::new(model), rows, context)?;
                self.phase = Phase::ScoreStudent {
                    name,
                    export,
                    player,
                    scoring: Scoring::new(self.episodes_in_a_round),
                };
                return Ok(Reply::Reset);
            }
            Phase::ScoreRandom(player, scoring) | Phase::ScoreStudent { player, scoring, .. } => {
                play(player, rows);
                scoring.take_rows(rows)?
            }
            Phase::ScoreTeacher(scoring) => {
                play(&mut self.teacher, rows);
                scoring.take_rows(rows)?
            }
            Phase::Chosen(_) => return Ok(Reply::Stop),
        };
        match score.filter(|&score| self.is_exact_enough(score, request)) {
            Some(score) => self.end_scoring(score, request, context),
            None => Ok(Reply::Step),
        }
    }

    /// Whether another round of episodes could not change much.
    fn is_exact_enough(&self, score: Score, request: &DistillationRequest) -> bool {
        let Some(random) = self.scored.first() else { return true };
        if request.episodes.is_some() || score.episodes >= MAX_ROUNDS * self.episodes_in_a_round {
            return true;
        }
        let teacher = self.scored.get(1).map_or(score, |teacher| teacher.score);
        let margin = allowed_loss(request, teacher.score, random.score.score);
        let distance =
            self.needed_score(request).map_or(0.0, |needed| (score.score - needed).abs());
        SURE * score.standard_error <= margin.max(distance)
    }

    fn start(
        &mut self,
        rows: &Rows,
        request: &DistillationRequest,
        context: &Context,
    ) -> Result<Reply> {
        let by_agents = MIN_EPISODES.max(EPISODES_PER_AGENT * rows.agent_count());
        self.episodes_in_a_round = request.episodes.map_or(by_agents, |episodes| episodes as usize);
        let player = new_player(Arc::new(RandomPolicy), rows, context)?;
        self.phase = Phase::ScoreRandom(player, Scoring::new(self.episodes_in_a_round));
        Ok(Reply::Reset)
    }

    fn end_scoring(
        &mut self,
        score: Score,
        request: &DistillationRequest,
        context: &Context,
    ) -> Result<Reply> {
        match std::mem::replace(&mut self.phase, Phase::Starting) {
            Phase::ScoreRandom(..) => {
                self.note(Scored { name: "random".into(), score, multiply_adds: None });
                self.phase = Phase::ScoreTeacher(Scoring::new(self.episodes_in_a_round));
                return Ok(Reply::Reset);
            }
            Phase::ScoreStudent { name, export, player, .. } => {
                self.note(Scored { name, score, multiply_adds: multiply_adds(player.policy()) });
                if self.needed_score(request).is_some_and(|needed| score.score >= needed) {
                    self.phase = Phase::Chosen(export);
                    return Ok(Reply::Stop);
                }
            }
            _ => self.note_teacher(score, request)?,
        }
        let plan = self.plans.next().ok_or_else(|| self.explain_failure(request))?;
        let draws = Draws::new(context.seed).fork(STUDENT_STREAM).fork(self.scored.len() as u64);
        let kernel = if context.is_lockstep() { request.kernel.lockstep() } else { request.kernel };
        self.phase = Phase::Teach(Box::new(Student::new(plan, draws, kernel, context.pool())));
        Ok(Reply::Reset)
    }

    fn note(&mut self, scored: Scored) {
        self.lines += &format!("{scored}\n");
        self.scored.push(scored);
    }

    fn note_teacher(&mut self, score: Score, request: &DistillationRequest) -> Result {
        let name = request.teacher_name.display().to_string();
        self.note(Scored { name, score, multiply_adds: multiply_adds(self.teacher.policy()) });
        let random = self.scored[0].score;
        require!(
            score.score - random.score
                > MIN_LEAD * score.standard_error.hypot(random.standard_error),
            Unsupported,
            "the teacher scores {:.3} and random play {:.3}, so it shows no skill for a student to keep",
            score.score,
            random.score
        );
        let (needed, margin) = (self.needed_score(request).unwrap_or(score.score), request.margin);
        self.lines += &format!(
            "A student needs {needed:.3}, which gives up {margin}% of the teacher's lead over random play.\n"
        );
        Ok(())
    }

    /// `None` until the teacher has been scored.
    fn needed_score(&self, request: &DistillationRequest) -> Option<f64> {
        let [random, teacher] = self.scored.first_chunk()?.each_ref().map(|it| it.score.score);
        Some(teacher - allowed_loss(request, teacher, random))
    }

    fn explain_failure(&self, request: &DistillationRequest) -> Error {
        let best = self.scored[2..].iter().max_by(|a, b| a.score.score.total_cmp(&b.score.score));
        let best = best.map_or(String::new(), |it| {
            format!(" The best, the {}, scored {:.3}.", it.name, it.score.score)
        });
        let cause = format!(
            "no student reached {:.3}, so nothing was written.{best} Raise `--margin` or `--steps`",
            self.needed_score(request).unwrap_or(f64::NAN)
        );
        Error::invalid(Refusal::Incomplete, cause)
    }
}
