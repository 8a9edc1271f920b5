//! The frames that travel beside the steps: parameters and engine configuration in, statistics out.

use crate::error::{Error, Result};
use crate::training::{Aggregation, Parameter, Parameters, Presentation, Statistic};
use prost::bytes::{Buf, BufMut, TryGetError};

const ENGINE_CONFIGURATION: [u8; 16] = id(0xe951342c_4f7e_11ea_b238_784f4387d1f7);
const ENVIRONMENT_PARAMETERS: [u8; 16] = id(0x534c891e_810f_11ea_a9d0_822485860400);
const STATISTICS: [u8; 16] = id(0xa1d8f7b7_cec8_50f9_b78b_d3e165a78520);

/// A time scale past this is ignored, since a frame's length would overflow.
const FASTEST: f32 = 1e6;

/// A UUID as .NET writes it, with its first three groups reversed.
const fn id(uuid: u128) -> [u8; 16] {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = uuid.to_be_bytes();
    [d, c, b, a, f, e, h, g, i, j, k, l, m, n, o, p]
}

/// Why a frame could not be read.
struct Unreadable(String);

impl From<TryGetError> for Unreadable {
    fn from(_: TryGetError) -> Self {
        Self("it ends too soon".into())
    }
}

/// Takes a count, and then that many items of `size` bytes.
fn counted<'a>(bytes: &mut &'a [u8], size: usize) -> Result<&'a [u8], TryGetError> {
    let (requested, available) =
        ((bytes.try_get_u32_le()? as usize).saturating_mul(size), bytes.len());
    bytes.split_off(..requested).ok_or(TryGetError { requested, available })
}

/// Applies the trainer's frames. Those of other channels, such as its analytics, are skipped.
pub(super) fn read(
    mut frames: &[u8],
    parameters: &mut Parameters,
    presentation: &mut Presentation,
) -> Result {
    let mut read_all = || {
        while !frames.is_empty() {
            let mut channel = [0; 16];
            frames.try_copy_to_slice(&mut channel)?;
            let payload = counted(&mut frames, 1)?;
            match channel {
                ENGINE_CONFIGURATION => configure(payload, presentation)?,
                ENVIRONMENT_PARAMETERS => set_parameter(payload, parameters)?,
                _ => {}
            }
        }
        Ok(())
    };
    read_all().map_err(|Unreadable(cause)| {
        Error::training(format!("cannot use the trainer's side-channel message: {cause}"))
    })
}

fn configure(mut payload: &[u8], presentation: &mut Presentation) -> Result<(), Unreadable> {
    let kind = payload.try_get_i32_le()?;
    if kind == 2 {
        let scale = payload.try_get_f32_le()?;
        presentation.time_scale = Some(scale).filter(|&scale| scale > 0.0 && scale <= FASTEST);
        return Ok(());
    }
    // A negative number leaves the choice to the game.
    let mut number = || payload.try_get_i32_le().map(|number| u32::try_from(number).ok());
    match kind {
        0 => presentation.window = number()?.zip(number()?),
        1 => presentation.quality = number()?,
        3 => presentation.target_frame_rate = number()?.filter(|&rate| rate > 0),
        4 => presentation.capture_frame_rate = number()?.filter(|&rate| rate > 0),
        _ => {}
    }
    Ok(())
}

fn set_parameter(mut payload: &[u8], parameters: &mut Parameters) -> Result<(), Unreadable> {
    let name = String::from_utf8_lossy(counted(&mut payload, 1)?);
    let (seed, parameter) = match payload.try_get_i32_le()? {
        0 => (0, Parameter::Constant(payload.try_get_f32_le()?)),
        _ => (payload.try_get_u32_le()?, sampler(payload, &name)?),
    };
    parameters.set(&name, parameter, seed.into()).map_err(|error| Unreadable(error.to_string()))
}

fn sampler(mut payload: &[u8], name: &str) -> Result<Parameter, Unreadable> {
    let range =
        |bytes: &mut &[u8]| Ok::<_, TryGetError>(bytes.try_get_f32_le()?..bytes.try_get_f32_le()?);
    Ok(match payload.try_get_i32_le()? {
        0 => Parameter::Uniform(vec![range(&mut payload)?]),
        1 => Parameter::Gaussian {
            mean: payload.try_get_f32_le()?,
            deviation: payload.try_get_f32_le()?,
        },
        2 => {
            let pairs = counted(&mut payload, 4)?.chunks(8);
            Parameter::Uniform(pairs.map(|mut pair| range(&mut pair)).collect::<Result<_, _>>()?)
        }
        kind => return Err(Unreadable(format!("`{name}` has a sampler of unknown kind {kind}"))),
    })
}

pub(super) fn write(statistics: &[Statistic]) -> Vec<u8> {
    let mut frames = Vec::new();
    for Statistic { name, value, aggregation } in statistics {
        // The trainer would crash on anything but ASCII.
        let ascii = |letter: char| {
            if letter.is_ascii() { letter.to_string() } else { letter.escape_unicode().to_string() }
        };
        let name: String = name.chars().map(ascii).collect();
        frames.put_slice(&STATISTICS);
        frames.put_u32_le(name.len() as u32 + 12);
        frames.put_u32_le(name.len() as u32);
        frames.put_slice(name.as_bytes());
        frames.put_f32_le(*value);
        frames.put_i32_le(match aggregation {
            Aggregation::Mean => 0,
            Aggregation::Latest => 1,
            Aggregation::Sum => 2,
            Aggregation::Histogram => 3,
        });
    }
    frames
}
