//! What to do about an error, by the runtime's own words.

use std::sync::LazyLock;

use regex::Regex;

/// A pattern for the error, and the advice, in which `$1` is what the first group matched. The
/// first row that matches is used.
#[rustfmt::skip]
const ERRORS: &[(&str, &str)] = &[
    // Ops that the runtime lacks.
    (r"custom op(?::| for name) '?(edgetpu-custom-op|ethos-u|NeutronGraph|NeutronOp|vsi-npu|DISPATCH_OP)",
        "The model is compiled for an NPU ($1), and that NPU's delegate did not load. Install the delegate's library, check that the device is visible, and pass the delegate to the interpreter."),
    (r"custom op(?::| for name) '?(Landmarks2TransformMatrix\w*|TransformTensorBilinear\w*|TransformLandmarks\w*|RoIToTransformMatrix|MaxPoolingWithArgmax2D|MaxUnpooling2D|Convolution2DTransposeBias|Resampler|KmeansEmbeddingLookup|NGramHash)",
        "The model needs MediaPipe's custom op $1, which this runtime lacks. Run it through MediaPipe, or register MediaPipe's ops in your app."),
    (r"custom op(?::| for name) '?([\w:>-]+)",
        "The model needs the custom op $1, which this runtime lacks. Export it with built-in ops only, or register the op in your app."),
    (r"Select TensorFlow op|Regular TensorFlow ops",
        "The model needs TensorFlow (Flex) ops, which this runtime does not include. Export it with built-in ops only, or link the Flex delegate into your app."),
    (r"builtin opcode '(\w+)' version '(\d+)'",
        "The model needs version $2 of $1, which is newer than this runtime. Use a newer runtime."),
    (r"Didn't find op for builtin|builtin_code out of range",
        "The model uses an op that is newer than this runtime. Use a newer runtime."),
    (r"schema version (\d+) not equal to supported version (\d+)",
        "The file has schema version $1, and the runtime reads version $2. Convert the model again."),

    // The model's file.
    (r"too large for file size", "The model file is truncated. Download or copy it again."),
    (r"Invalid magic number", "The file is damaged, or is not a .litertlm bundle. Download it again."),
    (r"(?i)Invalid flatbuffer|model identifier|not a valid (?:flatbuffer|TensorFlow Lite)|does not encode a valid",
        "The file is damaged, or is not a .tflite model. If it is a Git LFS pointer, run `git lfs pull`."),
    (r" locally in |Could not open '", "The model file was not found or could not be read. Check its path."),
    (r"TF_LITE_AUX not found",
        "The bundle has no TF_LITE_AUX section, which the NPU backend needs. Use a bundle that was compiled for this chip, or choose another backend."),
    (r"(TF_LITE_\w+) not found in the model",
        "The bundle has no $1 section. Turn off the feature that needs it, such as images or audio, or use a bundle that has it."),

    // Shapes and inputs.
    (r"only supports static-sized tensors",
        "The model computes some of its shapes while it runs, and this delegate needs them to be fixed. Export it with fixed input shapes."),
    (r"set custom allocation for output",
        "An output's size is known only once the model has run, which LiteRT's CompiledModel cannot handle. Export the model with fixed shapes, or use the Interpreter API."),
    (r"Cannot copy (?:to|from) a TensorFlowLite|Cannot set tensor|input data size does not match|larger than buffer",
        "The app's buffer does not have the shape or type of the model's tensor. `bench inspect` shows what the model expects."),
    (r"kernels/\w+\.cc:\d+ .*(?: != |was not true)",
        "An op rejected the shapes or types that reached it. Check the inputs against those that `bench inspect` shows, above all if the app resizes them."),

    // The GPU.
    (r"No adapters found", "No usable GPU was found. Install or update the GPU's Vulkan driver."),
    (r"GPU accelerator could not be loaded",
        "The runtime's GPU accelerator library did not load. Ship it beside the runtime, and take both from the same release."),
    (r"must run on the same thread", "Create the GPU delegate on the thread that runs the model."),
    (r"graph is immutable",
        "A delegate was applied to a graph that another delegate had already fixed. Apply only one delegate, and only once."),
    (r"Batch size mismatch|identical batch dimension",
        "The GPU delegate needs the same batch size in every tensor. Keep the first dimension unchanged throughout the model, and export again."),
    (r"is already a consumer of the value",
        "The GPU delegate cannot build an op that takes the same tensor as both inputs. Write it in another way, such as a square for x * x, and export again."),
    (r"Delegate (?:Init|Prepare): ([A-Z][A-Z0-9_]+): ",
        "The GPU delegate accepted a $1 op, and then could not build it. Write that op in another form, or try a newer runtime."),
    (r"Delegate Init:|Failed to create litert::ml_drift",
        "The GPU delegate accepted the ops, and then could not build them. Change the op or shape that the error names, or try a newer runtime."),
    (r"Failed to clEnqueue",
        "The GPU's driver gave up on the work, which often means that it ran out of memory or took too long. Try a smaller model or a shorter context."),
    (r"Some ops are not accelerated|Disallowed CPU fallback",
        "The accelerator did not take the whole model, and the options rule out the CPU. Check the accelerator's libraries, or allow the CPU."),

    // NPUs.
    (r"(\w[\w ]* library) version ([\d.]*\d) is (?:mismatched|not supported)\. The minimum supported version is ([\d.]*\d)",
        "The $1 is version $2, and the dispatch library needs at least $3. Use the vendor's SDK release that goes with this runtime."),
    (r"library version ([\d.]*\d) is mismatched",
        "The vendor's NPU library is version $1, which the dispatch library does not accept. Use the vendor's SDK release that goes with this runtime."),
    (r"Context binary \(([\d.]+)\) is newer than the current SDK \(([\d.]+)\)",
        "The model was compiled with SDK $1, and the device has $2. Use the libraries of SDK $1, or compile the model again with $2."),
    (r"bytecode compiled with ([\d.]+), but runtime is ([\d.]*\d)",
        "The model was compiled with Neuron SDK $1, and the device has $2. Compile it again for the device's version."),
    (r"requires runtime version \((\d+)\).* runtime version \((\d+)\)",
        "The model needs version $1 of the Edge TPU runtime, and the device has $2. Update libedgetpu."),
    (r"Found LiteRT API version ([\d.]+), but version <= ([\d.]*\d)",
        "The runtime has API version $1, and the vendor's library supports up to $2. Take both from the same LiteRT release."),
    (r"dispatch runtime version|Dispatch API with an unsupported version",
        "The dispatch library and the runtime come from different releases. Take both from the same one."),
    (r"[Cc]ontext binary",
        "The NPU cannot load this compiled model. Use one that was compiled for this chip, with the SDK version whose libraries are on the device."),
    (r"NPU is supported only", "This program has no NPU support on this platform. Use the CPU or the GPU."),
    (r"No dispatch library", "The NPU's dispatch library was not found. Put it in the folder that the error names."),
    (r"Failed to load delegate from (\S+)",
        "The delegate in $1 did not load. Check that the library is installed, that the device is connected, and that this user may open it."),
    (r"Dispatch (?:API|runtime)|QNN manager|ethos_u driver",
        "The NPU's libraries did not load. Check that they match the chip and the runtime's version."),
    (r"NN API returned error (\w+)",
        "The phone's NNAPI driver rejected the model with $1. NNAPI is deprecated, so use the GPU or the vendor's own NPU support."),

    // Browsers.
    (r"does not match expected ranked tensor type",
        "LiteRT.js runs only models whose shapes are all fixed. Export the model with fixed input and output shapes."),
    (r"Element type .* is not supported",
        "LiteRT.js takes only float32, int32 and uint8 inputs and outputs. Export the model with such inputs and outputs."),
    (r"Falling back to WASM execution",
        "This browser cannot split a model between the GPU and the CPU, because it lacks JSPI. Use Chrome 137 or later, or get every op onto the GPU."),
    (r"^(?:\w+Error: )?null function",
        "LiteRT-LM's web package runs only bundles that were made for the web, and only on a GPU with shader-f16."),

    // Language models and programs.
    (r"Failed to apply template",
        "The bundle's chat template fails on this runtime. Fix the template, or use the runtime that the bundle was exported for."),
    (r"Input token ids are too long|Input is too long",
        "The prompt is longer than the model's context. Shorten it, or export the model with a longer cache."),
    (r"UnsatisfiedLinkError|NoClassDefFoundError|ClassNotFoundException",
        "The app lacks a part of the runtime. Add the dependency that has it, for the device's ABI, and use one version for all of the runtime's packages."),
    (r"CANNOT LINK|loading shared libraries", "The program lacks a library. Put the library that the error names beside it."),
];

pub fn remedy(error: &str) -> Option<String> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |(pattern, _): &(&str, _)| {
            // Unicode classes would make this table ten times as slow to compile.
            let ascii = pattern.replace(r"\w", "[[:word:]]").replace(r"\d", "[0-9]");
            Regex::new(&ascii).expect("a valid pattern")
        };
        ERRORS.iter().map(compile).collect()
    });
    let mut rows = PATTERNS.iter().zip(ERRORS);
    let (found, advice) =
        rows.find_map(|(pattern, row)| Some((pattern.captures(error)?, row.1)))?;
    let mut text = String::new();
    found.expand(advice, &mut text);
    Some(text)
}
