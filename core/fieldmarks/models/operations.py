"""Kinds of PyTorch operation, by the names that a tape gives them."""

WEIGHTED = {"conv1d", "conv2d", "linear", "matmul", "mm", "bmm", "addmm", "einsum"}
ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish", "softplus"),
    *("hardswish", "hardsigmoid", "hardtanh", "sigmoid", "tanh", "clamp", "local_response_norm"),
}
SUMS = {"add", "iadd", "radd", "sub", "isub"}
JOINS = {"cat", "concat", "concatenate"}
# With one input from the image, these scale or shift it by constants.
AFFINE = {*SUMS, "batch_norm", "mul", "imul", "rmul", "div", "truediv", "itruediv"}
COPIES = {
    *("contiguous", "clone", "detach", "data", "to", "float", "half", "double", "type_as", "cpu"),
    *("dropout", "dropout1d", "dropout2d", "alpha_dropout"),
}
RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as"}
SOFTMAXES = {"softmax", "log_softmax"}
GATES = {"sigmoid", "hardsigmoid"}
PRODUCTS = {"mul", "imul", "rmul"}
TURNS = {"flip", "fliplr", "flipud", "rot90", "transpose"}
