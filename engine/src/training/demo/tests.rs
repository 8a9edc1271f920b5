//! Images in the orders and encodings that the versions of ML-Agents write.

use super::{Demo, HEADER_BYTES, Header, Record, VERSION};
use crate::training::proto::{AgentAction, AgentInfo, BrainParameters, Floats, Observation, PNG};
use prost::Message;
use throng_policies::Spec;

const FIRST: &[i32] = &[1, 2, 2];
const LAST: &[i32] = &[2, 2, 1];
const UNSAID: [&[i32]; 2] = [&[], &[0, 0, 0]];

/// An image in which no two values are the same.
#[derive(Clone, Copy, Debug)]
struct Image {
    channels: usize,
    height: usize,
    width: usize,
}

const fn image(channels: usize, height: usize, width: usize) -> Image {
    Image { channels, height, width }
}

const IMAGES: [Image; 6] = [
    image(3, 4, 6),
    image(1, 5, 5),
    image(3, 3, 3),
    image(5, 2, 2),
    image(3, 3, 7),
    image(6, 4, 6),
];

impl Image {
    fn byte(self, channel: usize, pixel: usize) -> u8 {
        (channel * self.height * self.width + pixel) as u8
    }

    fn planes(self) -> Vec<f32> {
        (0..self.channels * self.height * self.width).map(|byte| byte as f32 / 255.0).collect()
    }

    fn channels_first(self, axes: &[i32]) -> Observation {
        Observation {
            shape: [self.channels, self.height, self.width].map(|size| size as i32).to_vec(),
            floats: Some(Floats { values: self.planes() }),
            axes: axes.to_vec(),
            ..Observation::default()
        }
    }

    fn channels_last(self, axes: &[i32]) -> Observation {
        let mut values = Vec::new();
        for pixel in 0..self.height * self.width {
            let bytes = (0..self.channels).map(|channel| self.byte(channel, pixel));
            values.extend(bytes.map(|byte| f32::from(byte) / 255.0));
        }
        Observation {
            shape: [self.height, self.width, self.channels].map(|size| size as i32).to_vec(),
            floats: Some(Floats { values }),
            axes: axes.to_vec(),
            ..Observation::default()
        }
    }

    /// Replaces an observation's floats with a PNG for every three channels.
    fn compress(self, observation: Observation) -> Observation {
        let mut compressed = Vec::new();
        for first in (0..self.channels).step_by(3) {
            let channels = [0, 1, 2].map(|offset| (first + offset).min(self.channels - 1));
            let pixels = (0..self.height * self.width)
                .flat_map(|pixel| channels.map(|channel| self.byte(channel, pixel)));
            let mut encoder =
                png::Encoder::new(&mut compressed, self.width as u32, self.height as u32);
            encoder.set_color(png::ColorType::Rgb);
            let mut writer = encoder.write_header().unwrap();
            writer.write_image_data(&Vec::from_iter(pixels)).unwrap();
        }
        Observation { compression: PNG, compressed, floats: None, ..observation }
    }

    /// Checks the first field of a demonstration.
    #[track_caller]
    fn assert_is_read(self, demo: &Demo) {
        let field = &demo.spec().observations().fields()[0];
        assert_eq!(field.shape().dims(), [self.channels, self.height, self.width]);
        assert_eq!(demo.steps().len(), 2);
        for step in demo.steps() {
            assert_eq!(step.observation[field.columns()], self.planes(), "{self:?}");
        }
    }
}

/// A file of two records, each with these observations.
fn file(observations: Vec<Observation>) -> Vec<u8> {
    let header = Header { version: VERSION, steps: 2, ..Header::default() };
    let mut bytes = header.encode_length_delimited_to_vec();
    bytes.resize(HEADER_BYTES, 0);
    let spec = Spec::new().continuous_actions(1);
    let brain = BrainParameters::new("Camera".into(), spec.actions(), false);
    bytes.extend(brain.encode_length_delimited_to_vec());
    let info = AgentInfo { observations, ..AgentInfo::default() };
    let record = Record { info, action: AgentAction::default() };
    bytes.extend(record.encode_length_delimited_to_vec().repeat(2));
    bytes
}

fn read(observations: Vec<Observation>) -> Demo {
    Demo::from_bytes(&file(observations)).unwrap()
}

#[test]
fn an_image_reads_the_same_in_either_order_compressed_or_not() {
    for image in IMAGES {
        let mut observations = vec![image.channels_first(FIRST), image.channels_last(LAST)];
        for axes in [FIRST, UNSAID[0], UNSAID[1]] {
            observations.push(image.compress(image.channels_first(axes)));
        }
        for axes in [LAST, UNSAID[0], UNSAID[1]] {
            observations.push(image.compress(image.channels_last(axes)));
        }
        for observation in observations {
            let demo = read(vec![observation]);
            image.assert_is_read(&demo);
            assert_eq!(demo.warnings(), [""; 0]);
        }
    }
}

#[test]
fn an_image_that_does_not_give_its_order_follows_the_others() {
    let (silent, other) = (image(6, 4, 6), image(3, 4, 6));
    let old = vec![silent.channels_last(&[]), other.compress(other.channels_last(&[]))];
    let new = vec![silent.channels_first(&[]), other.channels_first(FIRST)];
    for observations in [old, new] {
        let demo = read(observations);
        silent.assert_is_read(&demo);
        assert_eq!(demo.warnings(), [""; 0]);
    }
}

#[test]
fn a_guessed_order_is_reported() {
    for image in [image(3, 4, 6), image(5, 2, 2)] {
        for axes in UNSAID {
            for (observation, reading) in [
                (image.channels_first(axes), "channels, height and width"),
                (image.channels_last(axes), "height, width and channels"),
            ] {
                let demo = read(vec![observation]);
                image.assert_is_read(&demo);
                let [warning] = demo.warnings() else { panic!("{:?}", demo.warnings()) };
                assert!(warning.contains("`obs_0`") && warning.ends_with(reading), "{warning}");
            }
        }
    }
}

#[test]
fn an_image_that_fits_neither_order_is_refused() {
    let wrong_size = image(3, 5, 5).compress(image(3, 4, 6).channels_last(LAST));
    let error = Demo::from_bytes(&file(vec![wrong_size])).unwrap_err().to_string();
    assert!(error.contains("it is 5 by 5, not 6 by 4"), "{error}");

    let mut too_few = image(3, 4, 6).channels_last(LAST);
    too_few.floats = Some(Floats { values: vec![0.0; 71] });
    let error = Demo::from_bytes(&file(vec![too_few])).unwrap_err().to_string();
    assert!(error.contains("does not fill its shape"), "{error}");
}
