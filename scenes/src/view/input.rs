//! What the keys and the mouse do.

use super::modes::Mode;
use super::viewer::Viewer;
use bevy::input::keyboard::{Key, KeyboardInput};
use bevy::input::mouse::MouseScrollUnit;
use bevy::prelude::*;
use bevy::window::WindowEvent;

const PAN_PIXELS_A_SECOND: f32 = 700.0;
const ZOOM_A_NOTCH: f32 = 1.25;
/// A press that moves less far than this is a click, and not a drag.
const CLICK_PIXELS: f32 = 4.0;

pub(super) fn read_keys(
    mut viewer: NonSendMut<Viewer>,
    mut presses: MessageReader<KeyboardInput>,
    held: Res<ButtonInput<KeyCode>>,
    time: Res<Time<Real>>,
    mut exit: MessageWriter<AppExit>,
) {
    for press in presses.read().filter(|press| press.state.is_pressed()) {
        let typed = match &press.logical_key {
            Key::Character(text) => text.chars().next().map(|key| key.to_ascii_lowercase()),
            Key::Space => Some(' '),
            Key::Escape => {
                viewer.select(None);
                None
            }
            _ => None,
        };
        match typed {
            Some('.') => viewer.playback.step(),
            Some('i') => viewer.zoom(ZOOM_A_NOTCH, None),
            Some('o') => viewer.zoom(ZOOM_A_NOTCH.recip(), None),
            _ if press.repeat => {}
            Some(' ') => viewer.playback.is_paused ^= true,
            Some('+' | '=') => viewer.playback.scale_speed(2.0),
            Some('-') => viewer.playback.scale_speed(0.5),
            Some(']') => viewer.scale_budget(2.0),
            Some('[') => viewer.scale_budget(0.5),
            Some('a') => viewer.show_all(),
            Some('f') => viewer.is_following ^= true,
            Some('h') => viewer.shows_overlay ^= true,
            Some('q') => _ = exit.write(AppExit::Success),
            Some(key) => Mode::of_key(key).into_iter().for_each(|mode| viewer.switch_to(mode)),
            None => {}
        }
    }
    let axis = |less, more| f32::from(held.pressed(more)) - f32::from(held.pressed(less));
    let way = Vec2::new(
        axis(KeyCode::ArrowRight, KeyCode::ArrowLeft),
        axis(KeyCode::ArrowUp, KeyCode::ArrowDown),
    );
    if way != Vec2::ZERO {
        viewer.pan(way * PAN_PIXELS_A_SECOND * time.delta_secs().min(0.1));
    }
}

#[derive(Default)]
pub(super) struct Pointer {
    /// In pixels from the window's centre, with Y up.
    at: Vec2,
    /// How far it has moved since a button went down.
    dragged: Option<f32>,
}

/// It goes through the events in order, since a whole drag may fall within one slow frame.
pub(super) fn read_mouse(
    mut viewer: NonSendMut<Viewer>,
    mut events: MessageReader<WindowEvent>,
    mut pointer: Local<Pointer>,
) {
    for event in events.read() {
        match event {
            WindowEvent::CursorMoved(moved) => {
                let at = (moved.position - 0.5 * viewer.lens.window) * Vec2::new(1.0, -1.0);
                viewer.pointer = Some(at);
                let step = at - std::mem::replace(&mut pointer.at, at);
                pointer.dragged = pointer.dragged.map(|so_far| so_far + step.length());
                if pointer.dragged > Some(CLICK_PIXELS) {
                    viewer.pan(step);
                }
            }
            WindowEvent::MouseButtonInput(button) if button.state.is_pressed() => {
                pointer.dragged = Some(0.0);
            }
            WindowEvent::MouseButtonInput(button) => {
                let is_click = pointer.dragged.take().is_some_and(|far| far <= CLICK_PIXELS);
                if is_click && button.button == MouseButton::Left {
                    viewer.click(pointer.at);
                }
            }
            WindowEvent::MouseWheel(wheel) => {
                let notches = match wheel.unit {
                    MouseScrollUnit::Line => wheel.y,
                    MouseScrollUnit::Pixel => {
                        wheel.y / MouseScrollUnit::SCROLL_UNIT_CONVERSION_FACTOR
                    }
                };
                viewer.zoom(ZOOM_A_NOTCH.powf(notches), Some(pointer.at));
            }
            WindowEvent::PinchGesture(pinch) => viewer.zoom(pinch.0.exp(), Some(pointer.at)),
            _ => {}
        }
    }
}
