//! Saves one frame, and ends the app.

use crate::Error;
use bevy::diagnostic::FrameCount;
use bevy::prelude::*;
use bevy::render::view::screenshot::{Screenshot, ScreenshotCaptured};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};

/// By this frame the font, the shaders and the meshes have all reached the renderer.
const SETTLED_FRAME: u32 = 5;

fn cannot_save(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot save {}: {cause}", path.display()))
}

/// Refuses at once what could not be saved later. The ending also keeps a model or a scene safe.
pub(super) fn check_path(path: &Path) -> Result<(), Error> {
    if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png")) {
        Err(cannot_save(path, "a screenshot's name must end in .png"))
    } else if path.parent().is_some_and(|folder| folder != Path::new("") && !folder.is_dir()) {
        Err(cannot_save(path, "its folder does not exist"))
    } else {
        Ok(())
    }
}

/// Outlives the app, to say how the saving went.
pub(super) struct Saved(Receiver<Result<(), Error>>);

impl Saved {
    pub(super) fn outcome(self) -> Result<(), Error> {
        let closed =
            |_| Error::Input("the window was closed before the screenshot was taken".into());
        self.0.try_recv().map_err(closed)?
    }
}

pub(super) fn arrange(app: &mut App, path: PathBuf) -> Saved {
    let (sender, receiver) = channel();
    let take = |mut commands: Commands, frame: Res<FrameCount>| {
        if frame.0 == SETTLED_FRAME {
            commands.spawn(Screenshot::primary_window());
        }
    };
    app.add_systems(Update, take).add_observer(
        move |captured: On<ScreenshotCaptured>, mut exit: MessageWriter<AppExit>| {
            drop(sender.send(save(captured.image.clone(), &path)));
            exit.write(AppExit::Success);
        },
    );
    Saved(receiver)
}

fn save(image: Image, path: &Path) -> Result<(), Error> {
    let pixels = image.try_into_dynamic().map_err(|cause| cannot_save(path, cause))?;
    pixels.to_rgb8().save(path).map_err(|cause| cannot_save(path, cause))
}
