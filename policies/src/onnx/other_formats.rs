//! Recognises files that people mistake for ONNX models, and says what to do about each.

use crate::text;

const GIT_LFS: &str =
    "this is a Git LFS pointer, not the file itself; run `git lfs install` and `git lfs pull`";
const BARRACUDA: &str = "this is a Barracuda `.nn` model, not ONNX; use the `.onnx` file from the same training run, \
    or train again with a current `mlagents-learn`";
const SENTIS: &str =
    "this is a Unity Sentis model, not ONNX; use the `.onnx` file that it was made from";
const PYTORCH: &str = "this is a PyTorch checkpoint, not ONNX; use the `.onnx` file that your trainer wrote, \
    or export one with `torch.onnx.export` (see docs/exporting.md)";
const STABLE_BASELINES: &str = "this is a Stable-Baselines3 archive, not ONNX; load it in Python and export \
    its policy with `torch.onnx.export` (see docs/exporting.md)";
const ZIP: &str = "this is a ZIP archive, not ONNX; unpack it and use the `.onnx` file inside";
const WEB_PAGE: &str = "this is a web page, not the file itself; download the raw file";

/// Recognises the text that a failed download leaves in place of a file.
pub(crate) fn explain_stand_in(bytes: &[u8]) -> Option<&'static str> {
    if text::starts_with(bytes, "version https://git-lfs") {
        Some(GIT_LFS)
    } else if text::is_web_page(bytes) {
        Some(WEB_PAGE)
    } else {
        None
    }
}

/// Given a file that did not parse, names its format if that is a known one.
pub(crate) fn explain_other_format(name: &str, bytes: &[u8]) -> Option<&'static str> {
    // A ZIP archive lists its entries at the end.
    let tail = &bytes[bytes.len().saturating_sub(1 << 20)..];
    let lists = |entry: &[u8]| tail.windows(entry.len()).any(|window| window == entry);
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    if let Some(advice) = explain_stand_in(bytes) {
        return Some(advice);
    }
    Some(match bytes {
        [b'P', b'K', 3, 4, ..] if lists(b"policy.pth") => STABLE_BASELINES,
        [b'P', b'K', 3, 4, ..] if lists(b"data.pkl") => PYTORCH,
        [0x80, 2..=5, ..] => PYTORCH,
        // Barracuda starts with its version as a 64-bit number.
        [1..=32, 0, 0, 0, 0, 0, 0, 0, ..] => BARRACUDA,
        // Sentis is a FlatBuffer with this identifier, which may follow a length.
        _ if [4, 8].iter().any(|&at| bytes.get(at..at + 4) == Some(b"STU1")) => SENTIS,
        _ if extension == "sentis" => SENTIS,
        _ if extension == "nn" => BARRACUDA,
        _ if matches!(&*extension, "pt" | "pth" | "ckpt") => PYTORCH,
        [b'P', b'K', 3, 4, ..] => ZIP,
        _ => return None,
    })
}
