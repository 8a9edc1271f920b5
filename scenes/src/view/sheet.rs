//! The overlay's cards, which are written from top to bottom like a page.

use crate::Canvas;
use crate::drawing::lens::Lens;
use crate::drawing::palette::{AMBER, GROUND, MIST, NIGHT, Rgba, TILE, WHITE, faded, mix};
use bevy_math::{Rect, Vec2};

/// The width of what is in a card. All lengths here are in pixels, and Y runs down from the top.
pub(super) const WIDTH: f32 = 270.0;
const PADDING: f32 = 14.0;
const MARGIN: f32 = 10.0;
/// How much of the window's side a card takes.
pub(super) const COLUMN: f32 = WIDTH + 2.0 * PADDING + MARGIN;
pub(super) const LINE: f32 = 17.0;
const TEXT_SIZE: f32 = 13.0;
const TITLE_SIZE: f32 = 20.0;
/// The width of every character of Bevy's font, for its size.
const ADVANCE: f32 = 0.6;
pub(super) const CHARACTER: f32 = ADVANCE * TEXT_SIZE;

pub(super) struct Label {
    pub(super) text: String,
    pub(super) corner: Vec2,
    pub(super) size: f32,
    pub(super) color: Rgba,
}

impl Default for Label {
    fn default() -> Self {
        Self { text: String::new(), corner: Vec2::ZERO, size: TEXT_SIZE, color: WHITE }
    }
}

/// Everything that is drawn over the scene.
pub(super) struct Sheet {
    pub(super) canvas: Canvas,
    pub(super) labels: Vec<Label>,
    window: Vec2,
    pointer: Option<Vec2>,
    cards: Vec<Rect>,
}

impl Sheet {
    pub(super) fn new(window: Vec2) -> Self {
        let canvas = Canvas::new(Some(Lens::of_pixels(window)));
        Self { canvas, labels: Vec::new(), window, pointer: None, cards: Vec::new() }
    }

    /// Tells the cards where the mouse is, counted as for [`Self::covers`].
    pub(super) fn point_at(&mut self, pixel: Option<Vec2>) {
        self.pointer = pixel.map(|pixel| self.place_of(pixel));
    }

    fn place_of(&self, pixel: Vec2) -> Vec2 {
        0.5 * self.window + pixel.with_y(-pixel.y)
    }

    /// Whether a card is over a pixel, which is counted from the window's centre with Y up.
    pub(super) fn covers(&self, pixel: Vec2) -> bool {
        let point = self.place_of(pixel);
        self.cards.iter().any(|card| card.contains(point))
    }

    /// A card for the left or the right edge, below those that are there.
    pub(super) fn card(&self, is_left: bool) -> Card {
        let left = if is_left { MARGIN } else { self.window.x - COLUMN };
        let above = self.cards.iter().filter(|card| card.min.x == left);
        let top = above.fold(0.0, |lowest, card| card.max.y.max(lowest)) + MARGIN;
        let room = self.window.y - top - MARGIN - 2.0 * PADDING;
        let corner = Vec2::new(left, top) + PADDING;
        Card { corner, y: 0.0, room, pointer: self.pointer, boxes: vec![], labels: vec![] }
    }

    pub(super) fn add(&mut self, card: Card) {
        let area = Rect::from_corners(card.corner, card.corner + Vec2::new(WIDTH, card.y));
        self.backing(area.inflate(PADDING));
        card.boxes.into_iter().for_each(|(area, color)| self.fill(area, color));
        self.labels.extend(card.labels);
    }

    /// A message at the foot of the window.
    pub(super) fn notice(&mut self, text: &str) {
        let size = Vec2::new(CHARACTER * text.chars().count() as f32, LINE);
        let corner = Vec2::new(0.5 * (self.window.x - size.x), self.window.y - LINE - 2.0 * MARGIN);
        self.backing(Rect::from_corners(corner, corner + size).inflate(MARGIN));
        self.labels.push(Label { text: text.into(), corner, color: AMBER, ..Label::default() });
    }

    fn backing(&mut self, area: Rect) {
        self.cards.push(area);
        self.fill(area.inflate(1.0), TILE);
        self.fill(area, faded(mix(NIGHT, GROUND, 0.35), 255));
    }

    fn fill(&mut self, area: Rect, color: Rgba) {
        let center = area.center();
        self.canvas.rectangle(center.with_y(self.window.y - center.y), area.size(), color);
    }
}

/// One panel. Places in it are measured from the left, and down from the current line.
pub(super) struct Card {
    corner: Vec2,
    y: f32,
    room: f32,
    pointer: Option<Vec2>,
    boxes: Vec<(Rect, Rgba)>,
    labels: Vec<Label>,
}

impl Card {
    /// How much more fits in the window.
    pub(super) fn room_left(&self) -> f32 {
        self.room - self.y
    }

    /// Whether the mouse is over a block that would be drawn here.
    pub(super) fn is_pointed_at(&self, corner: Vec2, size: Vec2) -> bool {
        self.pointer.is_some_and(|pointer| self.area(corner, size).contains(pointer))
    }

    fn area(&self, corner: Vec2, size: Vec2) -> Rect {
        let corner = self.corner + corner + Vec2::Y * self.y;
        Rect::from_corners(corner, corner + size)
    }

    pub(super) fn advance(&mut self, height: f32) {
        self.y += height;
    }

    pub(super) fn block(&mut self, corner: Vec2, size: Vec2, color: Rgba) {
        self.boxes.push((self.area(corner, size), color));
    }

    pub(super) fn text(&mut self, x: f32, text: &str, color: Rgba) {
        self.label(Vec2::X * x, text, TEXT_SIZE, color);
    }

    pub(super) fn text_on_the_right(&mut self, text: &str, color: Rgba) {
        self.text((WIDTH - CHARACTER * text.chars().count() as f32).max(0.0), text, color);
    }

    pub(super) fn title(&mut self, title: &str, aside: &str, color: Rgba) {
        let room = WIDTH - CHARACTER * (aside.chars().count() + 1) as f32;
        self.label(Vec2::ZERO, &shortened(title, room, TITLE_SIZE), TITLE_SIZE, WHITE);
        self.advance(6.0);
        self.text_on_the_right(aside, color);
        self.advance(LINE + 6.0);
    }

    /// A line with a name on the left and its value on the right.
    pub(super) fn row(&mut self, name: &str, value: &str) {
        let value = shortened(value, 0.7 * WIDTH, TEXT_SIZE);
        let room = WIDTH - CHARACTER * (value.chars().count() + 1) as f32;
        self.text(0.0, &shortened(name, room, TEXT_SIZE), MIST);
        self.text_on_the_right(&value, WHITE);
        self.advance(LINE);
    }

    pub(super) fn rule(&mut self) {
        self.block(Vec2::Y * 6.0, Vec2::new(WIDTH, 1.0), TILE);
        self.advance(13.0);
    }

    fn label(&mut self, at: Vec2, text: &str, size: f32, color: Rgba) {
        let (corner, text) =
            (self.corner + at + Vec2::Y * self.y, shortened(text, WIDTH - at.x, size));
        self.labels.push(Label { text, corner, size, color });
    }
}

/// The text on one line, cut to a width. The font has only ASCII.
fn shortened(text: &str, width: f32, size: f32) -> String {
    let most = (width / (ADVANCE * size) + 0.01) as usize;
    let mut text: String =
        text.chars().map(|it| if it.is_ascii_graphic() || it == ' ' { it } else { '?' }).collect();
    if text.len() > most {
        text.truncate(most.saturating_sub(2));
        text += "..";
    }
    text
}
