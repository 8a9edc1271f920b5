use super::critic::Critic;
use super::loss::{Objective, RowGradient, Surrogate};
use super::*;
use crate::Pool;
use serde_json::{Value, from_value, json, to_value};
use throng_policies::learning::{Activation, Actor, Slopes};
use throng_policies::{Draws, Kernel, Spec};

fn plan(spec: &Spec, settings: &str) -> Plan {
    Plan::new("Test", spec, &Config::default().with_file("settings", settings).unwrap()).unwrap()
}

/// A rollout whose observations are the values that the critic gives them.
struct Story(Rollout);

impl Story {
    fn new(batch: usize, slots: usize) -> Self {
        let mut rollout =
            Rollout::new(&plan(&Spec::new().field("value", 1).continuous_actions(1), "()"), batch);
        rollout.grow(slots);
        Self(rollout)
    }

    fn decide(&mut self, slot: usize, reward: f32, value: f32) {
        self.0.push_decision(slot, reward, &[value], &[], Draws::new(0));
        self.0.mark_decided();
    }

    /// The value and the advantage of each complete decision, at a discount and a lambda of a half.
    fn advantages(&self) -> Vec<(f32, f32)> {
        let next = self.0.next();
        let values = Vec::from_iter((0..next.len()).map(|row| self.0.observation(row)[0]));
        let mut advantages = vec![f32::NAN; next.len()];
        advantages::estimate(next, &values, 0.5, 0.5, &mut advantages);
        assert_eq!(self.0.complete_rows().count(), self.0.complete_count());
        self.0.complete_rows().map(|row| (values[row], advantages[row])).collect()
    }
}

#[test]
fn an_ended_episode_is_worth_nothing_afterwards() {
    let mut story = Story::new(100, 1);
    story.decide(0, 0.0, 2.0);
    story.decide(0, 1.0, 4.0);
    story.0.end_episode(0, 8.0);
    story.decide(0, 0.0, 1000.0);
    // The second is 8 - 4. The first is 1 + 4/2 - 2, and a quarter of the second.
    assert_eq!(story.advantages(), [(2.0, 2.0), (4.0, 4.0)]);
}

#[test]
fn an_interrupted_episode_is_worth_the_value_of_its_last_observation() {
    let mut story = Story::new(100, 1);
    story.decide(0, 0.0, 2.0);
    story.decide(0, 1.0, 4.0);
    story.0.interrupt_episode(0, 8.0, &[16.0]);
    story.decide(0, 0.0, 1000.0);
    // The second is 8 + 16/2 - 4. The first is 1 + 4/2 - 2, and a quarter of the second.
    assert_eq!(story.advantages(), [(2.0, 4.0), (4.0, 12.0)]);
}

#[test]
fn a_despawned_agent_takes_nothing_from_the_next_in_its_slot() {
    let mut story = Story::new(100, 2);
    story.decide(0, 0.0, 2.0);
    story.decide(1, 0.0, 6.0);
    story.0.end_episode(0, -1.0);
    story.decide(0, 0.0, 10.0);
    story.decide(1, 3.0, 8.0);
    story.decide(0, 100.0, 20.0);
    // -1 - 2; and 3 + 8/2 - 6; and 100 + 20/2 - 10. The rollout cuts the last two off.
    assert_eq!(story.advantages(), [(2.0, -3.0), (6.0, 1.0), (10.0, 100.0)]);
}

#[test]
fn a_paused_agents_decision_waits_for_its_outcome_across_rollouts() {
    let mut story = Story::new(2, 2);
    story.decide(1, 0.0, 0.0);
    story.decide(0, 0.0, 6.0);
    for _ in 0..3 {
        story.decide(1, 1.0, 0.0);
        story.decide(1, 1.0, 0.0);
        assert!(story.0.is_full());
        assert_eq!(story.advantages(), [(0.0, 1.25), (0.0, 1.0)]);
        story.0.keep_open_rows();
    }
    story.decide(0, 5.0, 4.0);
    assert_eq!(story.advantages(), [(6.0, 5.0 + 2.0 - 6.0)]);
}

#[test]
fn an_abandoned_decision_is_only_valued() {
    let mut story = Story::new(100, 1);
    story.decide(0, 0.0, 2.0);
    story.decide(0, 1.0, 4.0);
    story.0.abandon_decision(0);
    story.decide(0, 0.0, 1000.0);
    assert_eq!(story.advantages(), [(2.0, 1.0)]);
}

#[test]
fn a_rollout_never_outgrows_its_room() {
    let mut draws = Draws::new(1);
    for (batch, slots) in [(2, 9), (16, 3), (40, 40)] {
        let mut story = Story::new(batch, slots);
        for _ in 0..500 {
            let chance = draws.uniform().round();
            for slot in 0..slots {
                if draws.uniform() < 0.2 + chance {
                    story.0.interrupt_episode(slot, 0.0, &[0.0]);
                }
            }
            (0..slots).for_each(|slot| story.decide(slot, 0.0, 0.0));
            assert!(story.0.next().len() <= Rollout::capacity(batch, slots));
            if story.0.is_full() {
                story.0.keep_open_rows();
            }
        }
    }
}

fn mixed_spec() -> Spec {
    Spec::new().field("state", 2).continuous_actions(1).discrete_actions([3])
}

/// Gives the newest row an action.
fn answer(rollout: &mut Rollout, continuous: f32, discrete: u32, log_probability: f32) {
    let samples = rollout.undecided(rollout.undecided_rows(), 1).next().unwrap().samples;
    samples.continuous[0] = continuous;
    samples.discrete[0] = discrete;
    samples.log_probabilities[0] = log_probability;
    rollout.mark_decided();
}

#[test]
fn policy_gradients_match_finite_differences_on_both_sides_of_the_clip() {
    let spec = mixed_spec();
    let plan = plan(&spec, "(entropy: 0.1)");
    let mut actor = Actor::new(&spec, plan.actor().clone(), Draws::new(0), Kernel::best());
    let free_start = actor.network().free_start();
    // The outputs, and then the log deviation. There, the action's log-probability is about -1.9.
    let point = [0.1, 0.5, 9.0, -0.3, -0.4];
    let mut clipped = 0;
    for (old, advantage) in
        [(-1.9, 1.5), (-1.9, -1.5), (-3.0, 1.5), (-3.0, -1.5), (-1.0, 1.5), (-1.0, -1.5)]
    {
        let mut rollout = Rollout::new(&plan, 2);
        rollout.grow(1);
        rollout.push_decision(0, 0.0, &[0.0; 2], &[true, false, true], Draws::new(0));
        answer(&mut rollout, 0.5, 2, old);
        let mut evaluate = |point: [f32; 5]| {
            actor.update(|parameters| parameters[free_start] = point[4]);
            let loss =
                Surrogate { rollout: &rollout, advantages: &[advantage], config: plan.config() };
            let mut slopes = [0.0; 5];
            let (of_outputs, of_free_parameters) = slopes.split_at_mut(4);
            let scratch = &mut Slopes::new(spec.actions());
            let gradient = RowGradient { weight: 1.0, of_outputs, of_free_parameters, scratch };
            let sums = loss.of_row(actor.distribution(), 0, &point[..4], gradient);
            (sums.loss - 0.1 * sums.entropy, slopes)
        };
        let (_, slopes) = evaluate(point);
        clipped += usize::from(slopes[0] == 0.0);
        for (index, slope) in slopes.into_iter().enumerate() {
            let [mut above, mut below] = [point; 2];
            above[index] += 0.005;
            below[index] -= 0.005;
            let expected = (evaluate(above).0 - evaluate(below).0) / 0.01;
            assert!((f64::from(slope) - expected).abs() < 1e-3, "{old} {advantage} {index}");
        }
    }
    assert_eq!(clipped, 2);
}

#[test]
fn rescaling_the_critic_keeps_its_values() {
    let mut critic =
        Critic::new(plan(&mixed_spec(), "(hidden: [8])").critic(), Draws::new(0), Kernel::best());
    critic.network_mut().update(|parameters| parameters.fill(0.3));
    let value = |critic: &Critic| {
        let mut workspace = critic.network().workspace(1);
        critic.network().inputs(&mut workspace, 1).fill(1.0);
        critic.value(critic.network().forward(&mut workspace)[0])
    };
    let before = value(&critic);
    critic.rescale([100.0, 300.0].into_iter());
    assert_eq!((critic.output_for(100.0), critic.output_for(300.0)), (-1.0, 1.0));
    assert!((value(&critic) - before).abs() < 1e-4);
}

/// `python/tests/test_ppo_reference.py` makes the sample, and has the same settings.
#[test]
fn a_whole_update_matches_pytorch() {
    let sample: Value = serde_json::from_str(include_str!("update_by_pytorch.json")).unwrap();
    let floats = |value: &Value| from_value::<Vec<f32>>(value.clone()).unwrap();
    let settings = "(epochs: 4, discount: 0.9, lambda: 0.8, entropy: 0.1, hidden: [3])";
    let plan = plan(&mixed_spec(), settings);
    let mut ppo = Ppo::new(&plan, Draws::new(0), Kernel::best(), &Pool::new(0).unwrap());
    let mut saved = to_value(ppo.save()).unwrap();
    saved["actor"] = sample["actor"].clone();
    saved["critic"] = sample["critic"].clone();
    ppo.restore(&from_value(saved).unwrap());

    let mut rollout = Rollout::new(&plan, 8);
    rollout.grow(1);
    ppo.grow(Rollout::capacity(8, 1));
    let masks: Vec<bool> = from_value(sample["masks"].clone()).unwrap();
    let mut reward = 0.0;
    for (row, observation) in floats(&sample["observations"]).chunks(2).enumerate() {
        let of_row = |name: &str| floats(&sample[name])[row];
        rollout.push_decision(0, reward, observation, &masks[3 * row..][..3], Draws::new(0));
        answer(
            &mut rollout,
            of_row("continuous"),
            of_row("discrete") as u32,
            of_row("log_probabilities"),
        );
        reward = of_row("rewards");
    }
    rollout.end_episode(0, reward);
    ppo.update(&rollout, 0.05).unwrap();

    let after = to_value(ppo.save()).unwrap();
    assert_eq!(after["updates"], json!(1));
    for network in ["actor", "critic"] {
        let (ours, theirs) = (floats(&after[network]), floats(&sample[format!("{network}_after")]));
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert!((ours - theirs).abs() < 2e-5, "{network}: {ours} is not {theirs}");
        }
    }
}

#[test]
fn sequences_are_whole_runs_of_one_episode_and_cover_each_decision_once() {
    let mut story = Story::new(100, 2);
    // The agents take turns, so one has the even rows and the other the odd ones.
    for round in 0..6 {
        if round == 2 {
            story.0.end_episode(1, 0.0);
        }
        (0..2).for_each(|slot| story.decide(slot, 0.0, 0.0));
    }
    let mut order = row_order::RowOrder::new(3);
    order.cut_into_sequences(&story.0);
    order.shuffle(&story.0, &mut Draws::new(5));
    let rows = order.part(0, 1);
    assert_eq!(rows.len(), 10);
    for sequence in [&[0, 2, 4][..], &[6, 8], &[1, 3], &[5, 7, 9]] {
        assert!(rows.windows(sequence.len()).any(|run| run == sequence), "{rows:?}");
    }
}

#[test]
fn a_row_inherits_the_memory_of_its_own_episode_even_across_rollouts() {
    let plan = plan(&mixed_spec(), "(memory: 3)");
    let mut ppo = Ppo::new(&plan, Draws::new(0), Kernel::best(), &Pool::new(0).unwrap());
    let mut rollout = Rollout::new(&plan, 100);
    rollout.grow(2);
    let mut decide = |rollout: &mut Rollout, slot, value| {
        let row = rollout.push_decision(slot, 0.0, &[value, 0.5], &[true; 3], Draws::new(0));
        ppo.act(rollout).unwrap();
        rollout.memory(row).to_vec()
    };
    let alone = [1.0, -1.0, 0.0].map(|value| decide(&mut rollout, 0, value));
    assert_eq!(alone[0], [0.0; 3]);
    assert!(alone[1] != alone[0] && alone[2] != alone[1]);

    rollout.end_episode(0, 0.0);
    for (value, expected) in [1.0, -1.0, 0.0].into_iter().zip(alone) {
        decide(&mut rollout, 1, 0.3);
        assert_eq!(decide(&mut rollout, 0, value), expected);
        rollout.keep_open_rows();
    }
}

#[test]
fn an_update_in_steps_gives_the_same_bits_as_a_whole_one() {
    let spec = mixed_spec().field("others", [3, 2]);
    for layers in ["", "memory: 5, sequence: 7, entity_lists: [\"others\"]"] {
        let plan = plan(&spec, &format!("(batch: 700, minibatch: 300, hidden: [9], {layers})"));
        let [whole, in_steps] = [false, true].map(|is_in_steps| {
            let pool = Pool::new(usize::from(!is_in_steps)).unwrap();
            let mut ppo = Ppo::new(&plan, Draws::new(0), Kernel::best(), &pool);
            let mut rollout = Rollout::new(&plan, 700);
            rollout.grow(10);
            ppo.grow(Rollout::capacity(700, 10));
            let mut draws = Draws::new(1);
            for row in 0..710 {
                let values = [(); 8].map(|()| draws.range(-1.0..1.0));
                rollout.push_decision(
                    row % 10,
                    draws.uniform(),
                    &values,
                    &[true; 3],
                    draws.fork(0),
                );
            }
            if is_in_steps {
                let mut steps = UpdateSteps::new(0.01);
                for _ in 0..UpdateSteps::max_count(&plan, &rollout) {
                    steps.step(&mut ppo, &mut rollout).unwrap();
                }
                assert!(steps.is_done());
            } else {
                ppo.act(&mut rollout).unwrap();
                ppo.update(&rollout, 0.01).unwrap();
            }
            to_value(ppo.save()).unwrap()
        });
        assert_eq!(whole["updates"], json!(1));
        assert_eq!(whole, in_steps);
    }
}

#[test]
fn a_config_changes_only_the_keys_that_it_gives() {
    let text = "// Comment\nTraining(version: 1, steps: 3e6, batch: 1_024, clip: 1, hidden: [8, 4,], activation: \"ReLU\",)";
    let expected = Config {
        steps: 3_000_000,
        batch: 1024,
        clip: 1.0,
        hidden: vec![8, 4],
        activation: Activation::Relu,
        ..Config::default()
    };
    assert_eq!(Config::default().with_file("a.ron", text), Ok(expected));
}

#[test]
fn a_mistake_in_a_config_has_its_key_and_its_line() {
    let cases = [
        ("learnig_rate: 0.1", "3:3: unknown key `learnig_rate`; did you mean `learning_rate`?"),
        ("learning_rate: -1", "3:18: in `learning_rate`: `-1` is not a number above 0"),
        ("learning_rate: NaN", "3:18: in `learning_rate`"),
        ("discount: 99", "3:13: in `discount`: `99` is not a number from 0 to 1"),
        ("epochs: \"three\"", "3:11: in `epochs`"),
        ("steps: 1.000", "3:10: in `steps`"),
        ("minibatch: 200", "3:14: in `minibatch`: 200 is more than `batch`, 100"),
        ("hidden: 64", "3:11: in `hidden`: `64` is not a list"),
        ("hidden: []", "3:11: in `hidden`: it has 0 layers"),
        ("hidden: [64, 0]", "3:11: in `hidden`: 0 is not a whole number from 1 to 2048"),
        ("activation: tanh", "3:15: in `activation`: unknown activation `tanh`"),
        ("version: 2, new_key: 1", "3:12: in `version`: the file has version 2"),
        ("memory: -1", "3:11: in `memory`"),
        ("sequence: 1", "3:13: in `sequence`: 1 is not a whole number from 2 to 128"),
        ("entity_lists: \"a\"", "3:17: in `entity_lists`: `\"a\"` is not a list of names"),
        ("batch: 5", "`batch`"),
    ];
    for (line, expected) in cases {
        let text = format!("(\n  batch: 100, // é\n  {line},\n)");
        let message = Config::default().with_file("a.ron", &text).unwrap_err();
        assert!(message.starts_with("a.ron:3:") && message.contains(expected), "{message}");
    }
}
