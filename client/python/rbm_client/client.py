from rbm_client.inference import Inference
from rbm_client.training import Training


class Client(Training, Inference):
    """A connection to one server, with a method for each of its calls. Thread-safe.

    Rows are NumPy arrays, SciPy sparse matrices or frames, of any size. Failures raise
    RbmError with the server's message.
    """
