//! Each peer on one thread, at its best settings, behind one interface.

use crate::measure::time;
use ort::environment::Environment;
use ort::session::{IoBinding, Session};
use ort::value::ValueRef;
use std::hint::black_box;
use std::sync::Arc;
use throng_benches::{Result, onnxruntime};
use tract_onnx::prelude::{
    Framework, InferenceModelExt, IntoRunnable, TValue, TVec, TypedSimpleState,
};

pub(super) const NAMES: [&str; 3] = ["ONNX Runtime", "tract", "rten"];

/// One input of a whole batch.
pub(super) struct Input {
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    pub(super) values: Vec<f32>,
}

pub(super) trait Peer {
    /// The microseconds that this many calls take.
    fn time(&mut self, calls: usize) -> Result<f64>;
    /// Every output, as floats.
    fn outputs(&mut self) -> Result<Vec<Vec<f32>>>;
}

/// The peer at this place in [`NAMES`].
pub(super) fn start(
    peer: usize,
    environment: &Environment,
    file: &[u8],
    inputs: &[Input],
) -> Result<Box<dyn Peer>> {
    Ok(match peer {
        0 => Box::new(Ort::new(environment, file, inputs)?),
        1 => Box::new(Tract::new(file, inputs)?),
        _ => Box::new(Rten::new(file, inputs)?),
    })
}

fn time_calls<T>(calls: usize, mut call: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut outcome = Ok(());
    let micros = time(|| outcome = (0..calls).try_for_each(|_| call().map(black_box).map(drop)));
    outcome.map(|()| micros)
}

/// Inputs and outputs are bound once.
struct Ort {
    session: Session,
    binding: IoBinding,
}

impl Ort {
    fn new(environment: &Environment, file: &[u8], inputs: &[Input]) -> Result<Self> {
        let mut session = onnxruntime::session(environment, file)?;
        let (mut binding, mut trial) = (session.create_binding()?, Vec::new());
        for input in inputs {
            let tensor =
                ort::value::Tensor::from_array((input.shape.clone(), input.values.clone()))?;
            binding.bind_input(&input.name, &tensor)?;
            trial.push((input.name.clone(), tensor));
        }
        for (name, buffer) in session.run(trial)? {
            binding.bind_output(name, buffer)?;
        }
        Ok(Self { session, binding })
    }
}

impl Peer for Ort {
    fn time(&mut self, calls: usize) -> Result<f64> {
        time_calls(calls, || Ok(self.session.run_binding(&self.binding).map(drop)?))
    }

    fn outputs(&mut self) -> Result<Vec<Vec<f32>>> {
        let outputs = self.session.run_binding(&self.binding)?;
        let floats = |value: ValueRef| match value.try_extract_tensor::<i64>() {
            Ok((_, choices)) => Ok(choices.iter().map(|&choice| choice as f32).collect()),
            Err(_) => Ok(value.try_extract_tensor::<f32>()?.1.to_vec()),
        };
        outputs.values().map(floats).collect()
    }
}

/// Optimised for the batch size, with its state kept between calls.
struct Tract {
    state: TypedSimpleState,
    inputs: TVec<TValue>,
}

impl Tract {
    fn new(mut file: &[u8], inputs: &[Input]) -> Result<Self> {
        let plan =
            tract_onnx::onnx().model_for_read(&mut file)?.into_optimized()?.into_runnable()?;
        let tensor = |input: &Input| {
            Ok(tract_onnx::prelude::Tensor::from_shape(&input.shape, &input.values)?.into())
        };
        Ok(Self { state: plan.spawn()?, inputs: inputs.iter().map(tensor).collect::<Result<_>>()? })
    }
}

impl Peer for Tract {
    fn time(&mut self, calls: usize) -> Result<f64> {
        time_calls(calls, || Ok(self.state.run(self.inputs.clone())?))
    }

    fn outputs(&mut self) -> Result<Vec<Vec<f32>>> {
        let outputs = self.state.run(self.inputs.clone())?;
        outputs
            .iter()
            .map(|tensor| Ok(tensor.try_as_plain_ram()?.as_slice::<f32>()?.to_vec()))
            .collect()
    }
}

/// Weights are prepacked, and calls are made from inside its pool, so that none changes thread.
struct Rten {
    model: rten::Model,
    pool: Arc<rten::ThreadPool>,
    inputs: Vec<(rten::NodeId, rten::Value)>,
}

impl Rten {
    fn new(file: &[u8], inputs: &[Input]) -> Result<Self> {
        let model = rten::ModelOptions::with_all_ops().prepack_weights(true).load(file.to_vec())?;
        let bind = |input: &Input| {
            Ok((
                model.node_id(&input.name)?,
                rten::Value::from_shape(&input.shape, input.values.clone())?,
            ))
        };
        let inputs = inputs.iter().map(bind).collect::<Result<_>>()?;
        Ok(Self { model, pool: Arc::new(rten::ThreadPool::with_num_threads(1)), inputs })
    }

    fn call(&self) -> Result<Vec<rten::Value>> {
        let inputs = self.inputs.iter().map(|(id, value)| (*id, value.into())).collect();
        let options = rten::RunOptions::default().with_thread_pool(Some(self.pool.clone()));
        Ok(self.model.run(inputs, self.model.output_ids(), Some(options))?)
    }
}

impl Peer for Rten {
    fn time(&mut self, calls: usize) -> Result<f64> {
        // The first call warms the caches of whichever core the pool's thread woke on.
        self.pool.run(|| self.call().and_then(|_| time_calls(calls, || self.call())))
    }

    fn outputs(&mut self) -> Result<Vec<Vec<f32>>> {
        let floats =
            |value: rten::Value| Ok(rten_tensor::Tensor::<f32>::try_from(value)?.into_data());
        self.call()?.into_iter().map(floats).collect()
    }
}
