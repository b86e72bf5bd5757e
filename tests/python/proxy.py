"""A gRPC server in front of the real one, which shows calls, or delays or refuses them."""

import concurrent.futures
import contextlib

import grpc


@contextlib.contextmanager
def proxy(target, intercept):
    """Passes unary calls on, after `intercept(method, request, context)`. Gives its address."""
    channel = grpc.insecure_channel(target, [("grpc.max_receive_message_length", -1)])

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(request, context):
                intercept(details.method.rpartition("/")[2], request, context)
                try:
                    return channel.unary_unary(details.method)(request)
                except grpc.RpcError as error:
                    context.set_trailing_metadata(error.trailing_metadata())
                    context.abort(error.code(), error.details())

            is_watch = details.method.endswith("/Watch")
            return None if is_watch else grpc.unary_unary_rpc_method_handler(forward)

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(16), [Handler()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)
        channel.close()
