//! One compiled partition, in a session of ONNX Runtime's QNN provider.

use std::path::Path;

use super::wrapper;
use crate::model::file::Mapped;
use crate::runner::Result;
use crate::runner::graph::Session;
use crate::runner::onnxruntime::environment::{Environment, SessionSettings};
use crate::runner::onnxruntime::session::OnnxSession;
use crate::runner::wire::{Backend, GraphTask, RuntimePort};

/// An input or output of a `DISPATCH_OP`.
pub struct Port<'a> {
    pub description: RuntimePort,
    pub memory: &'a mut [u8],
}

/// The session is `None` only while it is being closed.
pub struct Partition(Option<OnnxSession>);

impl Partition {
    /// `options` are those of the partition's node. They say where in `model` its code is.
    pub fn load(
        runtime: &Environment,
        model: &Path,
        options: &[u8],
        inputs: &[Port],
        outputs: &[Port],
    ) -> Result<Self> {
        let options = flexbuffers::Reader::get_root(options).and_then(|root| root.get_map());
        let options = options.or(Err("a DISPATCH_OP does not say where its code is"))?;
        let name = options.index("name")?.get_str()?;
        let offset = usize::try_from(options.index("bytecode_offset")?.as_u64())?;
        let size = usize::try_from(options.index("bytecode_size")?.as_u64())?;
        let file = Mapped::open(model)?;
        let code = file.get(offset..).and_then(|rest| rest.get(..size));
        let code = code.ok_or("the model ends before the code of its partition")?;
        let describe =
            |ports: &[Port]| Vec::from_iter(ports.iter().map(|it| it.description.clone()));
        let onnx = wrapper::around(name, code, &describe(inputs), &describe(outputs))?;
        let settings = SessionSettings {
            backend: Backend::Npu,
            threads: Some(1),
            is_verbose: false,
        };
        let handle = runtime.load_bytes(&onnx, settings)?;
        Ok(Self(Some(OnnxSession::open(
            handle,
            &GraphTask::default(),
        )?)))
    }

    pub fn run(&self, inputs: &[Port], outputs: &mut [Port]) -> Result {
        let session = self.0.as_ref().ok_or("the partition is closed")?;
        for (position, input) in inputs.iter().enumerate() {
            session.write(position, &|memory| copy(input.memory, memory))?;
        }
        session.infer()?;
        let mut outputs = outputs.iter_mut();
        session.read_outputs(&mut |_, bytes| {
            let output = outputs.next().ok_or("the partition has too many outputs")?;
            copy(bytes, output.memory)
        })
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        // A session that cannot be closed costs memory and nothing else.
        let _ = self.0.take().map(OnnxSession::close);
    }
}

fn copy(from: &[u8], to: &mut [u8]) -> Result {
    if from.len() != to.len() {
        return Err("a tensor has another size than the one that the NPU was compiled for".into());
    }
    to.copy_from_slice(from);
    Ok(())
}
