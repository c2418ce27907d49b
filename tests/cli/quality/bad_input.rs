//! Every mistake in the data gets one message and exit status 2, before anything is launched.

use super::{copy_example, run, with_files};

/// The arguments, and then what the message says.
const MISTAKES: &str = r#"
original.tflite --data misnamed.npz | misnamed.npz holds the array "image", but input "t0" needs
original.tflite --data misshapen.npz | misshapen.npz: its shape is 40x4x2, but input "t0" takes 1x2x4
original.tflite --data integers.npz | integers.npz: its type is uint8, but input "t0" takes float32
original.tflite --data objects.npz | objects.npz: its type is '|O
original.tflite --data nan.npz | nan.npz: it holds NaN
original.tflite --data few_labels.npz | few_labels.npz has 40 samples in "t0" but 39 in "labels"
original.tflite --data from_one.npz | from_one.npz do not suit original.tflite: its classes go up to 3
original.tflite --data cut.npz | cut.npz is damaged
original.tflite --data flipped.npz | flipped.npz: it is damaged
original.tflite --data absent.npz | cannot read absent.npz
original.tflite --data notes | notes holds no .npy, .npz, .png or .jpg file
original.tflite --input t0=five.npy | five.npy: its shape is 5, but input "t0" takes 1x2x4
original.tflite --input x=five.npy | no input "x" for the file five.npy; its inputs are t0
open.tflite --input t0=cut.png | cut.png is a picture, but input "t0" has the shape 1x?
channels_last.tflite --input t0=cut.png | cut.png is damaged
original.tflite --reference four_classes.tflite | four_classes.tflite cannot be the reference of original.tflite: its outputs are
original.tflite --data data.npz --reference few_outputs.npz | few_outputs.npz: its shape is 39x3, but the inputs give 40 samples
original.tflite --data data.npz --reference misnamed.npz | but output "t5" needs an array of that name
original.tflite --reference tiny_llama.litertlm | only one of the two is a language model
original.tflite --shape t0=1x3x4 | has the fixed shape 1x2x4
open.tflite --shape t0=2x8 | has the shape 1x?, where only ? is open
open.tflite --shape t0=1x0 | "1x0" is not a shape
original.tflite --text notes/a.txt | is a text for a language model
tiny_llama.litertlm --text cut.png | cut.png is not UTF-8 text
tiny_llama.litertlm --data data.npz | a JSON Lines file of questions
original.tflite --min-accuracy 90% | needs --data with `labels`
original.tflite --data data.npz --min-accuracy 90 | must be from 0 to 1
original.tflite --min-cosine 0.9 | --reference, --against or an accelerator other than the CPU
original.tflite --save-outputs five.npy | cannot write to five.npy
channels_last.tflite --input t0=cut.jpg | cut.jpg is damaged
"#;

#[test]
fn each_mistake_is_named_with_what_was_expected() {
    let Some(folder) = with_files() else { return };
    let mut data = std::fs::read(folder.path("data.npz")).unwrap();
    folder.write("cut.npz", &data[..500]);
    data[500] ^= 1;
    folder.write("flipped.npz", data);
    folder.write("cut.png", b"\x89PNG\r\n\x1a\n\0\0");
    let picture = image::RgbImage::from_fn(64, 64, |x, y| [(x * y) as u8; 3].into());
    picture.save(folder.path("cut.jpg")).unwrap();
    let jpeg = std::fs::read(folder.path("cut.jpg")).unwrap();
    folder.write("cut.jpg", &jpeg[..jpeg.len() - 100]);
    folder.write("notes/a.txt", "words");
    copy_example(&folder, "tiny_llama.litertlm");
    for line in MISTAKES.trim().lines() {
        let (words, message) = line.split_once(" | ").unwrap();
        let refused = run(&folder, words).exits(2).says(message);
        assert_eq!(refused.stderr.lines().count(), 1, "{}", refused.stderr);
    }
    assert!(!folder.path("records").exists());
}
