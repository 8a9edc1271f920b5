//! Blocking gRPC calls to the trainer, which is the server.

use super::messages::{CLOSE, Envelope, GO_ON, Input, Output};
use crate::error::{Error, Result};
use std::time::{Duration, Instant};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

const METHOD: &str = "/communicator_objects.UnityToExternalProto/Exchange";
/// How long a trainer has to start listening, and then to greet us.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_millis(100);
/// The trainer never answers a goodbye, so this is only the time to send it.
const GOODBYE: Duration = Duration::from_millis(200);
/// Actions can outgrow the rows that they answer.
const LARGEST_REPLY: usize = 256 << 20;

pub(super) struct Connection {
    address: String,
    /// `None` once the trainer has gone.
    client: Option<tonic::client::Grpc<Channel>>,
    runtime: Runtime,
}

/// A tokio runtime that has no threads, and runs only inside a call. Unlike tokio's own, it can be
/// used and dropped by a game that itself runs inside `#[tokio::main]`.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn new() -> std::io::Result<Self> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().map(|it| Self(Some(it)))
    }

    fn block_on<T: Send>(&self, future: impl Future<Output = T> + Send) -> T {
        let runtime = self.0.as_ref().expect("it is taken only when it is dropped");
        if tokio::runtime::Handle::try_current().is_err() {
            return runtime.block_on(future);
        }
        let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(future)).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// A trainer that has finished cancels our call, which may overtake its last reply. One that has
/// died leaves a broken connection, and no status of its own.
fn is_orderly_stop(status: &Status) -> bool {
    std::error::Error::source(status).is_none()
        && matches!(status.code(), Code::Cancelled | Code::Unavailable)
}

impl Connection {
    pub(super) fn open(host: &str, port: u16) -> Result<Self> {
        let is_bare_ipv6 = host.parse::<std::net::Ipv6Addr>().is_ok();
        let address =
            if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let endpoint = Endpoint::from_shared(format!("http://{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().authority().is_some_and(|it| it.as_str() == address))
            .ok_or_else(|| Error::training(format!("`{address}` is not a host and a port")))?
            .connect_timeout(PATIENCE)
            // A step may take any time, so only the system can tell that another host has gone.
            .tcp_keepalive(Some(KEEP_ALIVE))
            .tcp_keepalive_interval(Some(KEEP_ALIVE));
        let runtime = Runtime::new()
            .map_err(|cause| Error::training(format!("cannot use the network: {cause}")))?;
        let start = Instant::now();
        let channel = loop {
            match runtime.block_on(endpoint.connect()) {
                Ok(channel) => break channel,
                Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(BETWEEN_TRIES),
                Err(error) => {
                    return Err(Error::training(format!(
                        "no trainer is listening at {address} ({}); start `mlagents-learn` first, \
                         and wait until it says that it is listening",
                        root_cause(&error)
                    )));
                }
            }
        };
        let client = tonic::client::Grpc::new(channel).max_decoding_message_size(LARGEST_REPLY);
        Ok(Self { address, client: Some(client), runtime })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    fn send(&mut self, envelope: Envelope, limit: Option<Duration>) -> Result<Envelope, Status> {
        let client = self.client.as_mut().ok_or_else(|| Status::cancelled("it has gone"))?;
        let call = async {
            client.ready().await.map_err(|error| Status::from_error(error.into()))?;
            let method = METHOD.parse().expect("the method's path is a valid constant");
            client.unary(Request::new(envelope), method, ProstCodec::default()).await
        };
        let reply = self.runtime.block_on(async {
            let Some(limit) = limit else { return call.await };
            let late = Status::deadline_exceeded(format!("no answer in {} s", limit.as_secs()));
            tokio::time::timeout(limit, call).await.unwrap_or(Err(late))
        });
        reply.map(tonic::Response::into_inner)
    }

    /// Makes one call. It returns `None` if the trainer has finished.
    pub(super) fn call(
        &mut self,
        output: Option<Output>,
        limit: Option<Duration>,
    ) -> Result<Option<Input>, String> {
        let outcome = match self.send(Envelope::new(GO_ON, output), limit) {
            Ok(Envelope { header: Some(header), input, .. }) if header.status == GO_ON => {
                return Ok(Some(input.unwrap_or_default()));
            }
            Ok(_) => Ok(None),
            Err(status) if is_orderly_stop(&status) => Ok(None),
            Err(status) => Err(std::error::Error::source(&status)
                .map_or_else(|| format!("{:?}: {}", status.code(), status.message()), root_cause)),
        };
        self.client = None;
        outcome
    }
}

impl Drop for Connection {
    /// Tells the trainer that we are leaving, so that it does not wait for its time-out.
    fn drop(&mut self) {
        drop(self.send(Envelope::new(CLOSE, None), Some(GOODBYE)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_can_be_used_and_dropped_inside_another_runtime() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let games_own = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let outcome = games_own.block_on(async {
            let mut connection = Connection::open("127.0.0.1", port).unwrap();
            drop(listener.accept());
            connection.call(None, Some(PATIENCE))
        });
        assert!(!matches!(outcome, Ok(Some(_))));
    }
}
