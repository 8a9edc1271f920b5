//! What the page in `web/` needs from inside this crate. It is not a stable API.

use crate::drawing::lens::Lens;
use crate::{Canvas, Catalog, LoadedScene, PolicyChoice, Simulation};
use bevy_math::{Rect, Vec2};

/// Each scene's name, and its one line of description.
pub fn summaries(catalog: &Catalog) -> impl Iterator<Item = (&'static str, &'static str)> {
    catalog.entries.iter().map(|entry| (entry.name, entry.summary))
}

/// Whether [`PolicyChoice::Trained`] names a model in this scene.
pub fn has_trained_policy(scene: &LoadedScene) -> bool {
    scene.scene.model(&PolicyChoice::Trained).is_ok()
}

/// The triangles of one frame of a run, in flat arrays that a browser can draw.
pub struct Picture {
    /// The whole drawing, as it was measured for the first frame.
    survey: Option<Canvas>,
    canvas: Canvas,
    positions: Vec<f32>,
    colors: Vec<u8>,
}

impl Default for Picture {
    fn default() -> Self {
        Self { survey: None, canvas: Canvas::new(None), positions: Vec::new(), colors: Vec::new() }
    }
}

impl Picture {
    /// Paints the whole scene, or its middle from close enough to see the agents.
    pub fn paint(&mut self, simulation: &mut Simulation, window: Vec2, shows_all: bool) {
        let survey = self.survey.get_or_insert_with(|| simulation.survey());
        let mut lens = Lens::of_pixels(window);
        lens.fit(survey.extent, Rect::from_center_size(Vec2::ZERO, window));
        if !shows_all {
            lens.zoom(survey.legible_zoom(lens), Vec2::ZERO);
        }
        self.canvas.clear(lens);
        simulation.paint(&mut self.canvas);

        self.positions.clear();
        self.colors.clear();
        for (position, color) in &self.canvas.vertices {
            self.positions.extend(position.to_array());
            self.colors.extend(color);
        }
    }

    /// The X and Y of each vertex, in pixels from the window's centre. Y is up.
    pub fn positions(&self) -> &[f32] {
        &self.positions
    }

    /// The red, green, blue and opacity of each vertex.
    pub fn colors(&self) -> &[u8] {
        &self.colors
    }

    /// Three vertices for each triangle, back to front.
    pub fn triangles(&self) -> &[u32] {
        self.canvas.triangles.as_flattened()
    }
}
