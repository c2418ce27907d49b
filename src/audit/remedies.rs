//! What to do about a refusal or an error, by the runtime's own words.

/// Refusals that mean the same.
pub struct Known {
    /// Any one of these in the reason selects the row.
    pub words: &'static [&'static str],
    pub kind: &'static str,
    pub reason: &'static str,
    pub remedy: &'static str,
}

pub const REFUSALS: &[Known] = &[
    Known {
        words: &[
            "must be less than 5",
            "rank > 4",
            "dims size: 5",
            "dims size: 6",
            "dims size: 7",
            "dims size: 8",
            "Expected 4D",
            "node has 5 dimensional",
            "node has 6 dimensional",
            "dimension <= 4",
            "supports 1D-4D",
        ],
        kind: "tensor_rank",
        reason: "tensors above rank 4",
        remedy: "keep that block at rank 4 by merging two of its axes, and export again",
    },
    Known {
        words: &["INT64", "int64"],
        kind: "data_type",
        reason: "INT64 tensors",
        remedy: "use int32 for indices and positions, and export again",
    },
    Known {
        words: &[
            "Tensor type(",
            "nsupported data type",
            "nsupported dtype",
            "nsupported tensor type",
            "Not supported Cast case",
            "tensor type/shape isn't",
            "tensor type isn't",
        ],
        kind: "data_type",
        reason: "tensors of a type that the GPU lacks",
        remedy: "cast them to float32 or int32, and export again",
    },
    Known {
        words: &[
            "Operation is not supported",
            "Not supported op",
            "Not supported custom op",
            "odml.",
        ],
        kind: "unsupported_op",
        reason: "ops with no kernel there",
        remedy: "rewrite them with supported ops, or move them to the start or end of the model",
    },
    Known {
        words: &["Max version supported"],
        kind: "unsupported_op",
        reason: "ops newer than the runtime",
        remedy: "use a newer runtime, or export with an older converter",
    },
    Known {
        words: &["parse inputs with const tensors"],
        kind: "other",
        reason: "constant inputs that the GPU cannot lay out",
        remedy: "give each constant the shape of the op's other input, at rank 4 or less",
    },
];

pub const CUT_OFF: Known = Known {
    words: &[],
    kind: "unknown",
    reason: "reason unknown: the line was cut off",
    remedy: "audit the whole log to learn why",
};

/// The delegate lists `DEQUANTIZE` with no reason whenever it takes a part of an fp16 model.
pub const HARMLESS: Known = Known {
    words: &[],
    kind: "other",
    reason: "fp16 weights that the CPU's part unpacks",
    remedy: "nothing: this blocks no op, and goes with the other causes",
};

/// Words of an error line, and the advice that follows from them.
#[rustfmt::skip]
pub const ERRORS: &[(&str, &str)] = &[
    ("unresolved custom op", "The model holds a custom op that this runtime lacks; export it with built-in ops only, or register the op in your app"),
    ("Select TensorFlow op", "The model needs TensorFlow (Flex) ops; export it with built-in ops only"),
    ("Didn't find op for builtin", "The model is newer than the runtime; use a newer runtime"),
    ("too large for file size", "The model file is truncated; download or copy it again"),
    ("Invalid magic number", "The file is damaged or is no .litertlm bundle; download it again"),
    ("Invalid flatbuffer", "The file is damaged or is no .tflite model; if it is a Git LFS pointer, run `git lfs pull`"),
    ("model identifier", "The file is no .tflite model; if it is a Git LFS pointer, run `git lfs pull`"),
    (" locally in ", "The model file was not found; check its path"),
    ("No adapters found", "No usable GPU was found; install or update the GPU's Vulkan driver"),
    ("NPU is supported only", "This program has no NPU on this platform; use the CPU or the GPU"),
    ("is mismatched", "The vendor's NPU libraries are older than the dispatch library needs; use the SDK version that pairs with the runtime"),
    ("dispatch runtime version", "The dispatch library and the program come from different releases; take both from one"),
    ("No dispatch library", "The NPU's dispatch library was not found; put it in the folder that the error names"),
    ("Dispatch", "The NPU's libraries did not load; check that they match the chip and the runtime's version"),
    ("Some ops are not accelerated", "The accelerator did not take the whole model and the CPU was ruled out; check its libraries, or allow the CPU"),
    ("Failed to apply template", "The model's chat template fails on this runtime; mend the template in the bundle, or use the runtime that it was exported for"),
    ("Input token ids are too long", "The prompt is longer than the model's context; shorten it, or export with a longer cache"),
    ("CANNOT LINK", "The program lacks a library; put the named library beside it"),
    ("loading shared libraries", "The program lacks a library; put the named library beside it"),
];
