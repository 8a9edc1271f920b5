//! Copying a few floats.

/// Copies between slices of one length. Most are so short that a call would cost more than the copy.
#[inline(always)]
pub(crate) fn copy(source: &[f32], out: &mut [f32]) {
    #[inline(always)]
    fn both_ends<const LEN: usize>(source: &[f32], out: &mut [f32]) {
        let last = source.len() - LEN;
        out[..LEN].copy_from_slice(&source[..LEN]);
        out[last..][..LEN].copy_from_slice(&source[last..][..LEN]);
    }
    match source.len() {
        1 => out[0] = source[0],
        2..4 => both_ends::<2>(source, out),
        4..8 => both_ends::<4>(source, out),
        8..16 => both_ends::<8>(source, out),
        16..=32 => both_ends::<16>(source, out),
        _ => out.copy_from_slice(source),
    }
}

/// Copies the first `width` values of each line to a row of `out`, for as long as both last.
pub(super) fn copy_lines(lines: &[f32], line_len: usize, width: usize, out: (&mut [f32], usize)) {
    let (out, stride) = out;
    for (line, row) in lines.chunks(line_len).zip(out.chunks_mut(stride)) {
        copy(&line[..width], &mut row[..width]);
    }
}
