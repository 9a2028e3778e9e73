"""Prints the features that KServe's clients get: kserve_features.py GRPC HTTP ROWS.npy"""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request(binary):
    rows = np.load(sys.argv[3])
    tensor = InferInput("visible", list(rows.shape), "FP32")
    tensor.set_data_from_numpy(rows, binary_data=binary)
    return InferRequest("m", [tensor], "id")


async def main():
    grpc, rest, url = (
        InferenceGRPCClient(sys.argv[1]),
        InferenceRESTClient(RESTConfig(protocol="v2")),
        f"http://{sys.argv[2]}",
    )
    assert (
        await grpc.is_server_ready()
        and await grpc.is_server_live()
        and await grpc.is_model_ready("m")
    )
    assert (
        await rest.is_server_ready(url)
        and await rest.is_server_live(url)
        and await rest.is_model_ready(url, "m")
    )
    replies = [await grpc.infer(request(binary)) for binary in (False, True)]
    replies += [await rest.infer(url, request(binary), model_name="m") for binary in (False, True)]
    print(json.dumps([reply.outputs[0].as_numpy().tolist() for reply in replies]))


asyncio.run(main())
