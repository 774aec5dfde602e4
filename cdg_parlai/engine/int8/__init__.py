"""Models in 8 bits, on ONNX Runtime. Import its graphs only if `IS_INSTALLED`."""

from importlib.util import find_spec

IS_INSTALLED = all(map(find_spec, ("onnx", "onnxruntime")))

# Any pair of texts shows which of an encoder's channels are large.
PROBE = (
    "Can I still change the address after my order has been sent?",
    "Delivery: Orders placed before 1 pm leave the same day, and usually arrive within 3 working "
    "days. You can change or cancel an order in your account until it is packed. After that, "
    "please contact the courier, whose number is in the email that we send you.",
)
