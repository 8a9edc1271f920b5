//! Models as assets: waiting, falling back, and reloading from real files.
//!
//! With the `file_watcher` feature, Bevy notices each change itself. Without it, the tests ask.

#[cfg(feature = "file_watcher")]
mod renames;

use crate::game::{Game, NEGATE, workers};
use bevy_app::{App, TaskPoolPlugin, Update};
use bevy_asset::io::AssetSourceBuilder;
use bevy_asset::{AssetApp, AssetPlugin, AssetServer, Assets, Handle};
use bevy_ecs::prelude::*;
use bevy_time::TimeUpdateStrategy;
use std::time::{Duration, Instant};
use throng::prelude::*;
use throng::{FaultKind, ModelLoaderSettings, Policy, PolicyLoaded};

const MODEL: &str = "brain.onnx";
const MANIFEST: &str = "brain.manifest.ron";

/// The same file with another operator, so that its actions are its observations.
fn keep() -> Vec<u8> {
    let at = NEGATE.windows(3).position(|name| name == b"Neg").unwrap();
    [&NEGATE[..at], b"Abs", &NEGATE[at + 3..]].concat()
}

fn scaled(scale: f32) -> String {
    format!("(version: 1, actions: [(output: \"actions\", kind: Values, scale: {scale:?})])")
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../policies/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn brain() -> Behavior {
    Behavior::new("Brain").field("who", 2).continuous_actions(2)
}

#[derive(Resource, Default)]
struct News(Vec<Result<u32, String>>);

struct Studio {
    game: Game,
    model: Handle<ModelAsset>,
    folder: tempfile::TempDir,
}

impl Studio {
    /// Agent 1 has begun its episode, and the model is loading.
    fn new(
        worker_count: usize,
        files: &[(&str, &[u8])],
        behavior: impl FnOnce(Handle<ModelAsset>) -> Behavior,
    ) -> Self {
        Self::loading(MODEL, worker_count, files, behavior)
    }

    /// The folder `extra` is also an asset source of that name, if it has files.
    fn loading(
        model: &'static str,
        worker_count: usize,
        files: &[(&str, &[u8])],
        behavior: impl FnOnce(Handle<ModelAsset>) -> Behavior,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        let file_path = folder.path().canonicalize().unwrap().to_str().unwrap().to_owned();
        let mut app = App::new();
        if folder.path().join("extra").exists() {
            let source = AssetSourceBuilder::platform_default(&format!("{file_path}/extra"), None);
            app.register_asset_source("extra", source);
        }
        app.add_plugins((
            TaskPoolPlugin::default(),
            AssetPlugin { file_path, ..Default::default() },
        ))
        .add_plugins(ThrongPlugin::new(workers(worker_count)))
        .init_resource::<News>()
        .add_systems(Update, gather_news);
        let model = app.world().resource::<AssetServer>().load(model);
        let mut game = Game::in_app(app, behavior(model.clone()));
        game.spawn([1]);
        game.tick();
        Self { game, model, folder }
    }

    fn server(&self) -> AssetServer {
        self.game.app.world().resource::<AssetServer>().clone()
    }

    fn news(&mut self) -> &mut Vec<Result<u32, String>> {
        &mut self.game.world().resource_mut::<News>().into_inner().0
    }

    fn fingerprint(&self) -> Option<u64> {
        let assets = self.game.app.world().resource::<Assets<ModelAsset>>();
        Some(assets.get(&self.model)?.model().fingerprint())
    }

    /// Runs frames, but no tick.
    fn wait(&mut self, until: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        self.game.app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO));
        while !until(self) {
            assert!(start.elapsed() < Duration::from_secs(60), "nothing was loaded or refused");
            std::thread::sleep(Duration::from_millis(2));
            self.game.app.update();
        }
        self.game.app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    }

    /// The next policy that is loaded or refused.
    fn next_news(&mut self) -> Result<u32, String> {
        self.wait(|studio| !studio.news().is_empty());
        self.news().remove(0)
    }

    /// Writes a file in place, and returns what came of it.
    fn write(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Result<u32, String> {
        self.news().clear();
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
        if !self.server().watching_for_changes() {
            self.server().reload(MODEL);
        }
        // The watcher may report a write twice, so some news may be of the one before.
        let on_disk = Model::load(self.folder.path().join(MODEL));
        self.wait(|studio| match &on_disk {
            Ok(model) => {
                studio.fingerprint() == Some(model.fingerprint()) && !studio.news().is_empty()
            }
            Err(_) => studio.news().last().is_some_and(Result::is_err),
        });
        self.news().drain(..).next_back().unwrap()
    }

    /// The first value of agent 1's next action.
    fn next_action(&mut self) -> f32 {
        let is_new = |game: &mut Game| game.tick().remove(&1).filter(|action| action.is_new);
        (0..10).find_map(|_| is_new(&mut self.game)).unwrap().continuous[0]
    }
}

fn gather_news(
    mut loaded: MessageReader<PolicyLoaded>,
    mut faults: MessageReader<Fault>,
    mut news: ResMut<News>,
) {
    news.0.extend(loaded.read().map(|policy| Ok(policy.version)));
    for fault in faults.read() {
        assert_eq!(fault.kind(), FaultKind::PolicyNotLoaded, "{fault}");
        news.0.push(Err(fault.to_string()));
    }
}

#[track_caller]
fn assert_refused(news: Result<u32, String>, parts: &[&str]) {
    let message = news.unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_model_is_overwritten_during_a_batch_then_truncated_then_mended() {
    for count in [0, 1] {
        let behavior = |model| brain().policy_asset(model).every(3).latency(3);
        let mut studio = Studio::new(count, &[(MODEL, NEGATE)], behavior);
        assert_eq!(studio.next_news(), Ok(1));
        // With a latency of a whole period, the tick that lands one batch starts the next.
        assert_eq!(studio.next_action(), -1.0);
        assert_eq!(studio.game.stats().decisions, 2);

        studio.write(MODEL, keep()).unwrap();
        assert_eq!([studio.next_action(), studio.next_action()], [-1.0, 1.0]);

        let truncated = studio.write(MODEL, &NEGATE[..NEGATE.len() / 2]);
        assert_refused(truncated, &[MODEL, "stays as it was"]);
        assert_eq!([studio.next_action(), studio.next_action()], [1.0, 1.0]);

        studio.write(MODEL, NEGATE).unwrap();
        assert_eq!([studio.next_action(), studio.next_action()], [1.0, -1.0]);
    }
}

#[test]
fn a_model_that_does_not_fit_or_is_empty_is_refused() {
    let mut studio = Studio::new(0, &[(MODEL, NEGATE)], |model| brain().policy_asset(model));
    assert_eq!(studio.next_news(), Ok(1));
    assert_refused(studio.write(MODEL, fixture("modular.onnx")), &["`Brain`", "`who`", "4"]);
    assert_refused(studio.write(MODEL, []), &[MODEL]);
    assert_eq!(studio.next_action(), -1.0);
    assert_eq!(studio.game.engine().policy_version(studio.game.behavior, "default"), Some(1));
}

#[test]
fn a_manifest_alone_can_appear_change_and_break() {
    let mut studio = Studio::new(0, &[(MODEL, NEGATE)], |model| brain().policy_asset(model));
    assert_eq!(studio.next_news(), Ok(1));
    for scale in [2.0, 3.0] {
        studio.write(MANIFEST, scaled(scale)).unwrap();
        assert_eq!(studio.next_action(), -scale);
    }
    assert_refused(studio.write(MANIFEST, "(version: 1, actoins: [])"), &["actoins"]);
    assert_eq!(studio.next_action(), -3.0);
    studio.write(MANIFEST, scaled(4.0)).unwrap();
    assert_eq!(studio.next_action(), -4.0);
}

#[test]
fn agents_wait_until_a_manifest_that_broke_the_first_load_is_mended() {
    let files = [(MODEL, NEGATE), (MANIFEST, b"(")];
    let mut studio = Studio::new(0, &files, |model| brain().policy_asset(model).on_request());
    assert_refused(studio.next_news(), &["manifest", "still waiting"]);
    studio.game.with(1, |agents, agent| agents.request_decision(agent));
    assert!(studio.game.ticks(5).iter().all(|actions| actions.is_empty()));
    assert_eq!((studio.game.stats().decisions, studio.game.log().rows.len()), (0, 0));
    studio.write(MANIFEST, scaled(2.0)).unwrap();
    assert_eq!(studio.next_action(), -2.0);
}

#[test]
fn a_fallback_decides_until_the_file_exists_and_only_the_awaited_policy_waits() {
    let fallback = || Scripted::new("fallback", |decision| decision.continuous[0] = 9.0);
    let mut studio = Studio::new(0, &[], |model| {
        let behavior = brain().named_policy_asset("rival", model.clone()).policy_asset(model);
        behavior.policy(fallback()).max_decisions(1)
    });
    studio.game.spawn_with(0, AgentSetup::default().policy("rival"));
    assert_refused(studio.next_news(), &[MODEL, "`rival` are still waiting"]);
    assert_refused(studio.next_news(), &[MODEL, "`default` stays"]);
    assert_eq!([studio.next_action(), studio.next_action()], [9.0; 2]);
    assert!(studio.game.decided_on(0).is_empty());
    studio.write(MODEL, NEGATE).unwrap();
    assert_eq!([studio.next_action(), studio.next_action()], [-1.0; 2]);
    assert!(!studio.game.decided_on(0).is_empty());
}

#[test]
fn recurrent_memory_is_kept_by_the_same_model_and_cleared_by_another() {
    let (model, manifest) = (fixture("recurrent.onnx"), fixture("recurrent.manifest.ron"));
    let spec = throng::policies::ModelSource::from_bytes("", model.clone()).unwrap();
    let spec = spec.manifest(&manifest).unwrap().compile().unwrap().spec().clone();
    let start = || {
        let behavior = |model| Behavior::from_spec("Recurrent", &spec).policy_asset(model);
        let mut studio = Studio::new(0, &[(MODEL, &model), (MANIFEST, &manifest)], behavior);
        let behavior = studio.game.behavior;
        studio.game.app.add_systems(Observe, move |mut rows: Observations, all: Query<()>| {
            rows.of(behavior).write("obs", &all, |(), cursor| cursor.rest().fill(0.5));
        });
        studio
    };
    let [mut studio, mut undisturbed] = [start(), start()];
    assert_eq!([studio.next_news(), undisturbed.next_news()], [Ok(1), Ok(1)]);
    let expected = [(); 2].map(|()| undisturbed.next_action());
    assert_ne!(expected[0], expected[1]);
    assert_eq!(studio.next_action(), expected[0]);
    studio.write(MODEL, &model).unwrap();
    assert_eq!(studio.next_action(), expected[1]);
    let doubled =
        String::from_utf8(manifest.clone()).unwrap().replace("Values", "Values, scale: 2.0");
    studio.write(MANIFEST, doubled).unwrap();
    assert_eq!(studio.next_action(), 2.0 * expected[0]);
}

#[test]
fn external_weights_are_read_from_beside_the_model() {
    let (model, weights) = (fixture("external.onnx"), fixture("external.onnx.data"));
    let source = throng::policies::ModelSource::from_bytes("", model.clone()).unwrap();
    let expected = source.external_file("external.onnx.data", weights.clone()).compile().unwrap();
    let behavior = |model| Behavior::from_spec("Split", expected.spec()).policy_asset(model);
    let mut studio = Studio::new(0, &[(MODEL, &model)], behavior);
    assert_refused(studio.next_news(), &["`external.onnx.data` are missing"]);
    studio.write("external.onnx.data", weights).unwrap();
    assert_eq!(studio.fingerprint(), Some(expected.fingerprint()));

    let at = model.windows(8).position(|name| name == b"external").unwrap();
    let mut escaping = model.clone();
    escaping[at..at + 3].copy_from_slice(b"../");
    assert_refused(studio.write(MODEL, escaping), &["outside the model's folder"]);
}

#[test]
fn a_loaded_asset_is_used_at_once_and_a_policy_can_change_assets() {
    let files = [(MODEL, NEGATE), ("other.onnx", &keep()), ("other.manifest.ron", b"broken")];
    let mut studio = Studio::new(0, &files, |model| brain().policy_asset(model));
    assert_eq!(studio.next_news(), Ok(1));
    let late = Behavior::new("Late").field("x", 2).continuous_actions(2);
    let late =
        studio.game.world().add_behavior::<()>(late.policy_asset(studio.model.clone())).unwrap();
    assert_eq!(studio.game.engine().policy_version(late, "default"), Some(1));
    assert_eq!(studio.next_news(), Ok(1));

    let (server, behavior) = (studio.server(), studio.game.behavior);
    let bare = |settings: &mut ModelLoaderSettings| settings.read_manifest = false;
    let other = server.load_builder().with_settings(bare).load("other.onnx");
    let mut engine = studio.game.world().resource_mut::<Engine>();
    assert!(engine.set_policy_asset(behavior, "defualt", other.clone()).is_err());
    engine.set_policy_asset(behavior, "default", other).unwrap();
    assert_eq!((studio.next_news(), studio.next_action()), (Ok(2), 1.0));

    // A policy that is set by hand follows no asset.
    let mut engine = studio.game.world().resource_mut::<Engine>();
    engine.set_policy(late, "default", RandomPolicy).unwrap();
    engine.set_policy_asset(behavior, "default", studio.model.clone()).unwrap();
    assert_eq!(studio.next_news(), Ok(3));
    studio.write(MODEL, keep()).unwrap();
    assert_eq!(studio.game.engine().policy_version(late, "default"), Some(2));
}

#[test]
fn agents_that_wait_for_a_model_use_up_none_of_a_cap() {
    for is_shared in [true, false] {
        let mut app = App::new();
        let settings = if is_shared { workers(0).max_decisions(100) } else { workers(0) };
        let assets = AssetPlugin { watch_for_changes_override: Some(false), ..Default::default() };
        app.add_plugins((TaskPoolPlugin::default(), assets, ThrongPlugin::new(settings)));
        let never_loaded = app.world().resource::<Assets<ModelAsset>>().reserve_handle();
        let behavior = brain().policy(RandomPolicy).named_policy_asset("late", never_loaded);
        let behavior = if is_shared { behavior } else { behavior.max_decisions(100) };
        let mut game = Game::in_app(app, behavior);
        for id in 0..900 {
            game.spawn_with(id, AgentSetup::default().policy("late"));
        }
        game.spawn(900..1000);
        game.tick();
        for _ in 0..10 {
            assert_eq!(game.deciders(), Vec::from_iter(900..1000));
            assert_eq!(game.stats().last_tick.backlog, 0);
        }
    }
}

#[test]
fn a_reload_that_was_trained_on_another_layout_is_refused() {
    use crate::trained_layouts::{Swapped, Trained, manifest_of, typed};
    let manifest = manifest_of(typed::<Trained, Trained>());
    let files = [(MODEL, NEGATE), (MANIFEST, manifest.as_bytes())];
    let mut studio =
        Studio::new(0, &files, |model| typed::<Trained, Trained>().policy_asset(model));
    assert_eq!(studio.next_news(), Ok(1));

    let swapped = manifest_of(typed::<Swapped, Trained>());
    std::fs::write(studio.folder.path().join(MANIFEST), swapped).unwrap();
    studio.server().reload(MODEL);
    let is_refusal = |news: &Result<u32, String>| {
        news.as_ref().is_err_and(|cause| cause.contains("(far, near) in training"))
    };
    studio.wait(|studio| studio.news().iter().any(is_refusal));
}
