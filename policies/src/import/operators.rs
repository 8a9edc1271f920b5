//! The table of supported operators. `CONTRIBUTING.md` says how to add one.

use super::call::Call;
use super::elementwise::{self, arithmetic, compare, fold, on_booleans, scalar, unary};
use super::reductions::{self, Reduction, reduce};
use super::{attention, constants, control, einsum, images, indexing, linear};
use super::{positions, quantization, quantized_layers, random, recurrent, shapes, windows};
use crate::error::Result;
use crate::graph::Value;
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};

/// Adds a node's work to the graph, and returns its first output.
pub(super) type Lower = fn(&mut Call) -> Result<Value>;

pub(super) fn find(operator: &str) -> Option<Lower> {
    Some(match operator {
        "Gemm" => linear::gemm,
        "MatMul" => |call| call.graph.matmul(&call.input(0)?, &call.input(1)?),
        "Einsum" => einsum::einsum,
        "Attention" => attention::attention,
        "BatchNormalization" => linear::batch_normalization,
        "LayerNormalization" => linear::layer_normalization,
        "InstanceNormalization" => linear::instance_normalization,
        "GroupNormalization" => linear::group_normalization,
        "RMSNormalization" => linear::rms_normalization,
        "LpNormalization" => linear::lp_normalization,
        "Conv" => windows::conv,
        "MaxPool" => windows::max_pool,
        "AveragePool" => windows::average_pool,
        "GlobalAveragePool" => |call| reductions::global_pool(call, Reduction::Mean),
        "GlobalMaxPool" => |call| reductions::global_pool(call, Reduction::Max),
        "Resize" | "Upsample" => images::resize,
        "DepthToSpace" => images::depth_to_space,
        "SpaceToDepth" => images::space_to_depth,
        "RNN" => recurrent::rnn,
        "LSTM" => recurrent::lstm,
        "GRU" => recurrent::gru,

        "Softmax" => |call| reductions::softmax(call, LineFunction::Softmax),
        "LogSoftmax" => |call| reductions::softmax(call, LineFunction::LogSoftmax),
        "ArgMax" => |call| reductions::arg_extreme(call, false),
        "ArgMin" => |call| reductions::arg_extreme(call, true),
        "TopK" => positions::top_k,
        "CumSum" => |call| reductions::cumulative(call, Binary::Add, 0.0),
        "CumProd" => |call| reductions::cumulative(call, Binary::Mul, 1.0),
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

        "Add" | "Sum" => |call| arithmetic(call, Binary::Add),
        "Sub" => |call| arithmetic(call, Binary::Sub),
        "Mul" | "And" => |call| arithmetic(call, Binary::Mul),
        "Div" => |call| arithmetic(call, Binary::Div),
        "Pow" => |call| arithmetic(call, Binary::Pow),
        "Mod" => {
            |call| fold(call, if call.flag("fmod", false)? { Binary::Fmod } else { Binary::Mod })
        }
        "Min" => |call| fold(call, Binary::Min),
        "Max" | "Or" => |call| fold(call, Binary::Max),
        "Mean" => elementwise::mean,
        "PRelu" => |call| arithmetic(call, Binary::PRelu),
        "Equal" => |call| compare(call, Binary::Equal),
        "Less" => |call| compare(call, Binary::Less),
        "LessOrEqual" => |call| compare(call, Binary::LessOrEqual),
        "Greater" => |call| compare(call, Binary::Greater),
        "GreaterOrEqual" => |call| compare(call, Binary::GreaterOrEqual),
        "Xor" => elementwise::xor,
        "Not" => |call| unary(call, Unary::Not),
        "BitwiseAnd" => |call| on_booleans(call, |call| fold(call, Binary::Mul)),
        "BitwiseOr" => |call| on_booleans(call, |call| fold(call, Binary::Max)),
        "BitwiseXor" => |call| on_booleans(call, elementwise::xor),
        "BitwiseNot" => |call| on_booleans(call, |call| unary(call, Unary::Not)),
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
        "Expm1" => |call| scalar(call, "expm1", libm::expm1f),
        "Log1p" => |call| scalar(call, "log1p", libm::log1pf),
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
        "LeakyRelu" => elementwise::leaky_relu,
        "Elu" => |call| {
            unary(call, Unary::Elu { gain: 1.0, alpha: call.float("alpha", 1.0)?, rate: 1.0 })
        },
        "ThresholdedRelu" => elementwise::thresholded_relu,
        "Selu" => elementwise::selu,
        "Celu" => elementwise::celu,
        "Gelu" => elementwise::gelu,
        "Mish" => |call| unary(call, Unary::Mish),
        "Softplus" => |call| unary(call, Unary::Softplus),
        "Softsign" => |call| unary(call, Unary::Softsign),
        "Sigmoid" => |call| unary(call, Unary::Sigmoid),
        "Swish" => elementwise::swish,
        "SwiGLU" => |call| elementwise::gated(call, elementwise::swish),
        "GeGLU" => |call| elementwise::gated(call, elementwise::gelu),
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
        "GatherElements" => positions::gather_elements,
        "GatherND" => positions::gather_nd,
        "Scatter" | "ScatterElements" => positions::scatter_elements,
        "ScatterND" => positions::scatter_nd,
        "Trilu" => indexing::triangle,
        "OneHot" => indexing::one_hot,
        "Pad" => indexing::pad,

        "QuantizeLinear" | "com.microsoft.QuantizeLinear" => quantization::quantize_linear,
        "DequantizeLinear" | "com.microsoft.DequantizeLinear" => quantization::dequantize_linear,
        "DynamicQuantizeLinear" => quantization::dynamic_quantize_linear,
        "MatMulInteger" => quantized_layers::matmul_integer,
        "ConvInteger" => quantized_layers::conv_integer,
        "QLinearMatMul" => quantized_layers::matmul,
        "QLinearConv" => quantized_layers::conv,
        "com.microsoft.QGemm" => quantized_layers::gemm,
        "com.microsoft.DynamicQuantizeLSTM" => quantized_layers::dynamic_lstm,
        "com.microsoft.QLinearSoftmax" => quantized_layers::softmax,
        "com.microsoft.QLinearConcat" => quantized_layers::concat,
        "com.microsoft.QLinearWhere" => quantized_layers::choose_where,
        "com.microsoft.QLinearAdd" => {
            |call| quantized_layers::binary(call, |call| fold(call, Binary::Add))
        }
        "com.microsoft.QLinearMul" => {
            |call| quantized_layers::binary(call, |call| fold(call, Binary::Mul))
        }
        "com.microsoft.QLinearSigmoid" => {
            |call| quantized_layers::unary(call, |call| unary(call, Unary::Sigmoid))
        }
        "com.microsoft.QLinearLeakyRelu" => {
            |call| quantized_layers::unary(call, elementwise::leaky_relu)
        }
        "com.microsoft.QLinearAveragePool" => {
            |call| quantized_layers::unary(call, windows::average_pool)
        }
        "com.microsoft.QLinearGlobalAveragePool" => |call| {
            quantized_layers::unary(call, |call| reductions::global_pool(call, Reduction::Mean))
        },

        "If" => control::branch,
        "SequenceConstruct" => control::sequence_construct,
        "SplitToSequence" => control::split_to_sequence,
        "SequenceAt" => control::sequence_at,
        "ConcatFromSequence" => control::concat_from_sequence,

        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "EyeLike" => constants::eye_like,
        "NonZero" => constants::non_zero,
        "Range" => constants::range,
        "Shape" => constants::shape,
        "Size" => constants::element_count,

        "RandomNormal" | "RandomNormalLike" => random::normal,
        "RandomUniform" | "RandomUniformLike" => random::uniform,
        "Bernoulli" => random::bernoulli,
        "Multinomial" => random::multinomial,
        _ => return None,
    })
}
