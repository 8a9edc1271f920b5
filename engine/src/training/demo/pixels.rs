//! Unity's compressed observations: PNG files back to back, each with three planes.

use super::MAX_BYTES;
use png::{Decoder, Limits, Transformations};
use std::io::Cursor;

/// Decodes to `[channels, height, width]`. `mapping` gives each plane's channel, or -1 for none.
pub(super) fn decode(bytes: &[u8], shape: &[usize], mapping: &[i32]) -> Result<Vec<f32>, String> {
    let &[channels, height, width] = shape else {
        return Err(format!("a compressed observation has the shape {shape:?}"));
    };
    let area = height * width;
    // With no mapping, a single channel is grey, and otherwise the planes are the channels.
    let channel_of = |plane: usize| match mapping.get(plane) {
        Some(&channel) => usize::try_from(channel).ok(),
        None if mapping.is_empty() => Some(if channels == 1 { 0 } else { plane }),
        None => None,
    };
    let (mut sums, mut counts) = (vec![0.0; channels * area], vec![0.0; channels]);
    let (mut source, mut planes) = (Cursor::new(bytes), 0);
    while source.position() < bytes.len() as u64 {
        let (pixels, samples) =
            read_png(&mut source, height, width).map_err(|cause| format!("an image: {cause}"))?;
        for sample in 0..samples {
            if let Some(channel) = channel_of(planes + sample).filter(|&channel| channel < channels)
            {
                counts[channel] += 255.0;
                for (sum, pixel) in
                    sums[channel * area..][..area].iter_mut().zip(pixels.chunks(samples))
                {
                    *sum += f32::from(pixel[sample]);
                }
            }
        }
        planes += samples;
    }
    if counts.contains(&0.0) {
        return Err(format!("an image's {planes} planes do not fill its {channels} channels"));
    }
    Ok(sums.iter().enumerate().map(|(index, sum)| sum / counts[index / area]).collect())
}

/// The size of the first file, if it starts as a PNG does.
pub(super) fn height_and_width(bytes: &[u8]) -> Option<[i32; 2]> {
    let (width, height) = Decoder::new(Cursor::new(bytes)).read_header_info().ok()?.size();
    Some([height.try_into().ok()?, width.try_into().ok()?])
}

/// The bytes of one file's pixels, and how many each has.
fn read_png(
    source: &mut Cursor<&[u8]>,
    height: usize,
    width: usize,
) -> Result<(Vec<u8>, usize), Box<dyn std::error::Error>> {
    let mut decoder = Decoder::new_with_limits(source, Limits { bytes: MAX_BYTES as usize });
    decoder.set_transformations(Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let (found_width, found_height) = reader.info().size();
    if (found_width as usize, found_height as usize) != (width, height) {
        return Err(
            format!("it is {found_width} by {found_height}, not {width} by {height}").into()
        );
    }
    let samples = reader.output_color_type().0.samples();
    let mut pixels = vec![0; samples * height * width];
    reader.next_frame(&mut pixels)?;
    reader.finish()?;
    Ok((pixels, samples))
}
