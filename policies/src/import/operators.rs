//! The table of supported operators. `docs/operators.md` says how to add one.

use super::call::Call;
use super::elementwise::{self, compare, fold, scalar, unary};
use super::reductions::{self, Reduction, reduce};
use super::{constants, indexing, linear, random, recurrent, shapes, windows};
use crate::error::Result;
use crate::graph::Value;
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};

/// Adds a node's work to the graph, and returns its first output.
pub(super) type Lower = fn(&mut Call) -> Result<Value>;

pub(super) fn find(operator: &str) -> Option<Lower> {
    Some(match operator {
        "Gemm" => linear::gemm,
        "MatMul" => |call| call.graph.matmul(&call.input(0)?, &call.input(1)?),
        "BatchNormalization" => linear::batch_normalization,
        "LayerNormalization" => linear::layer_normalization,
        "InstanceNormalization" => linear::instance_normalization,
        "Conv" => windows::conv,
        "MaxPool" => windows::max_pool,
        "AveragePool" => windows::average_pool,
        "GlobalAveragePool" => |call| reductions::global_pool(call, Reduction::Mean),
        "GlobalMaxPool" => |call| reductions::global_pool(call, Reduction::Max),
        "LSTM" => recurrent::lstm,
        "GRU" => recurrent::gru,

        "Softmax" => |call| reductions::softmax(call, LineFunction::Softmax),
        "LogSoftmax" => |call| reductions::softmax(call, LineFunction::LogSoftmax),
        "ArgMax" => |call| reductions::arg_extreme(call, false),
        "ArgMin" => |call| reductions::arg_extreme(call, true),
        "ReduceL1" => |call| reduce(call, Reduction::L1),
        "ReduceL2" => |call| reduce(call, Reduction::L2),
        "ReduceLogSum" => |call| reduce(call, Reduction::LogSum),
        "ReduceLogSumExp" => |call| reduce(call, Reduction::LogSumExp),
        "ReduceMax" => |call| reduce(call, Reduction::Max),
        "ReduceMean" => |call| reduce(call, Reduction::Mean),
        "ReduceMin" => |call| reduce(call, Reduction::Min),
        "ReduceProd" => |call| reduce(call, Reduction::Product),
        "ReduceSum" => |call| reduce(call, Reduction::Sum),
        "ReduceSumSquare" => |call| reduce(call, Reduction::SumSquare),

        "Add" | "Sum" => |call| fold(call, Binary::Add),
        "Sub" => |call| fold(call, Binary::Sub),
        "Mul" | "And" => |call| fold(call, Binary::Mul),
        "Div" => |call| elementwise::whole_if_integer(call, Binary::Div),
        "Pow" => |call| elementwise::whole_if_integer(call, Binary::Pow),
        "Mod" => {
            |call| fold(call, if call.flag("fmod", false)? { Binary::Fmod } else { Binary::Mod })
        }
        "Min" => |call| fold(call, Binary::Min),
        "Max" | "Or" => |call| fold(call, Binary::Max),
        "Mean" => elementwise::mean,
        "PRelu" => |call| fold(call, Binary::PRelu),
        "Equal" => |call| compare(call, Binary::Equal),
        "Less" => |call| compare(call, Binary::Less),
        "LessOrEqual" => |call| compare(call, Binary::LessOrEqual),
        "Greater" => |call| compare(call, Binary::Greater),
        "GreaterOrEqual" => |call| compare(call, Binary::GreaterOrEqual),
        "Xor" => elementwise::xor,
        "Not" => |call| unary(call, Unary::Not),
        "IsNaN" => elementwise::is_nan,
        "IsInf" => elementwise::is_infinite,
        "Where" => elementwise::choose_where,
        "Clip" => elementwise::clip,
        "Cast" => elementwise::cast,
        "CastLike" => elementwise::cast_like,

        "Abs" => |call| unary(call, Unary::Abs),
        "Neg" => |call| unary(call, Unary::Neg),
        "Reciprocal" => |call| unary(call, Unary::Reciprocal),
        "Sqrt" => |call| unary(call, Unary::Sqrt),
        "Exp" => |call| unary(call, Unary::Exp),
        "Log" => |call| unary(call, Unary::Log),
        "Erf" => |call| unary(call, Unary::Erf),
        "Floor" => |call| scalar(call, "floor", libm::floorf),
        "Ceil" => |call| scalar(call, "ceil", libm::ceilf),
        "Round" => |call| scalar(call, "round", libm::roundevenf),
        "Sign" => |call| scalar(call, "sign", |x| if x == 0.0 { x } else { x.signum() }),
        "Sin" => |call| scalar(call, "sin", libm::sinf),
        "Cos" => |call| scalar(call, "cos", libm::cosf),
        "Tan" => |call| scalar(call, "tan", libm::tanf),
        "Asin" => |call| scalar(call, "asin", libm::asinf),
        "Acos" => |call| scalar(call, "acos", libm::acosf),
        "Atan" => |call| scalar(call, "atan", libm::atanf),
        "Sinh" => |call| scalar(call, "sinh", libm::sinhf),
        "Cosh" => |call| scalar(call, "cosh", libm::coshf),
        "Asinh" => |call| scalar(call, "asinh", libm::asinhf),
        "Acosh" => |call| scalar(call, "acosh", libm::acoshf),
        "Atanh" => |call| scalar(call, "atanh", libm::atanhf),

        "Relu" => |call| unary(call, Unary::Relu),
        "LeakyRelu" => |call| unary(call, Unary::LeakyRelu { alpha: call.float("alpha", 0.01)? }),
        "Elu" => |call| {
            unary(call, Unary::Elu { gain: 1.0, alpha: call.float("alpha", 1.0)?, rate: 1.0 })
        },
        "Selu" => elementwise::selu,
        "Celu" => elementwise::celu,
        "Gelu" => elementwise::gelu,
        "Mish" => |call| unary(call, Unary::Mish),
        "Softplus" => |call| unary(call, Unary::Softplus),
        "Softsign" => |call| unary(call, Unary::Softsign),
        "Sigmoid" => |call| unary(call, Unary::Sigmoid),
        "Swish" => elementwise::swish,
        "Tanh" => |call| unary(call, Unary::Tanh),
        "HardSigmoid" => elementwise::hard_sigmoid,
        "HardSwish" => |call| unary(call, Unary::HardSwish),

        "Identity" => |call| call.input(0),
        "Dropout" => shapes::dropout,
        "Reshape" => shapes::reshape,
        "Flatten" => shapes::flatten,
        "Squeeze" => shapes::squeeze,
        "Unsqueeze" => shapes::unsqueeze,
        "Transpose" => shapes::transpose,
        "Expand" => shapes::expand,
        "Tile" => shapes::tile,
        "Concat" => indexing::concat,
        "Split" => indexing::split,
        "Slice" => indexing::slice,
        "Gather" => indexing::gather,
        "OneHot" => indexing::one_hot,
        "Pad" => indexing::pad,

        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "Range" => constants::range,
        "Shape" => constants::shape,
        "Size" => constants::element_count,

        "RandomNormal" | "RandomNormalLike" => random::normal,
        "RandomUniform" | "RandomUniformLike" => random::uniform,
        "Multinomial" => random::multinomial,
        _ => return None,
    })
}
