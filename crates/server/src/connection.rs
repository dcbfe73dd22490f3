//! One connection, from its handshake to its time-out.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::Request,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    access::Caller,
    listener::Side,
    problem::Problem,
    routes::{self, Route},
    server::Shared,
};

/// How long a connection past `max_connections` gets to send its one request.
const EXCESS_PATIENCE: Duration = Duration::from_secs(1);
/// How long, at shutdown, a connection that was just accepted gets to send its request.
const LAST_CALL: Duration = Duration::from_millis(500);
/// rustls reads 4 KiB at a time. With room for a whole record below it, a pod takes one system call.
const TLS_RECORD_BYTES: usize = 17 * 1024;

pub(crate) struct Connection {
    side: Side,
    shared: Arc<Shared>,
    router: Router,
    /// Held by a connection past `max_connections`.
    excess: Option<OwnedSemaphorePermit>,
    /// Goes up as each request starts and ends, so it is odd during one.
    progress: AtomicU64,
}

impl Connection {
    pub(crate) fn new(
        side: Side,
        shared: &Arc<Shared>,
        router: Router,
        excess: Option<OwnedSemaphorePermit>,
    ) -> Self {
        shared.counts.connections[side as usize].fetch_add(excess.is_none().into(), Relaxed);
        Self { side, shared: shared.clone(), router, excess, progress: AtomicU64::new(0) }
    }

    fn read_timeout(&self) -> Duration {
        if self.excess.is_some() {
            EXCESS_PATIENCE
        } else {
            self.shared.live.load().api.settings.read_timeout
        }
    }

    pub(crate) async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>, caller: Caller) {
        // Without it, replies are only slower.
        let _ = stream.set_nodelay(true);
        let Some(acceptor) = tls else { return self.speak_http(stream, caller).await };
        let listener = self.side.as_str();
        let stream = BufReader::with_capacity(TLS_RECORD_BYTES, stream);
        match timeout(self.read_timeout(), acceptor.accept(stream)).await {
            Ok(Ok(stream)) => {
                let certified = stream.get_ref().1.peer_certificates().is_some();
                self.speak_http(stream, Caller { certified, ..caller }).await;
            }
            Ok(Err(error)) => {
                self.shared.counts.handshake_failures[self.side as usize].fetch_add(1, Relaxed);
                tracing::debug!(%error, listener, "TLS handshake failed");
            }
            Err(_) => tracing::debug!(listener, "TLS handshake timed out"),
        }
    }

    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin, caller: Caller) {
        let service = service_fn(|request| self.respond(request, caller));
        let mut http = pin!(
            http1::Builder::new()
                .keep_alive(self.excess.is_none())
                .max_buf_size(64 * 1024)
                // Most replies are short, and copying one behind its head costs less than a gathering write.
                .writev(false)
                .serve_connection(TokioIo::new(stream), service)
        );
        let mut stalled = pin!(self.stalled());
        let stop = self.shared.stop.child_token();
        let stopping = async {
            stop.cancelled().await;
            if self.progress.load(Relaxed) == 0 {
                sleep(LAST_CALL).await;
            }
        };
        let stops_in_time = async {
            tokio::select! {
                () = &mut stalled => false,
                () = stopping => true,
            }
        };
        // In a set of its own, it is polled only when it wakes and not with each request.
        let mut watch = FuturesUnordered::from_iter([stops_in_time]);
        let is_stopping = tokio::select! {
            biased;
            _ = &mut http => false,
            ended = watch.next() => ended == Some(true),
        };
        drop(watch);
        if !is_stopping {
            return;
        }
        http.as_mut().graceful_shutdown();
        tokio::select! {
            _ = http => {}
            () = stalled => {}
        }
    }

    /// Ends when the client has sent no whole request for too long, be it idle, slow to send or slow to read.
    /// Looking now and then spares each request a timer of its own.
    async fn stalled(&self) {
        sleep(self.read_timeout()).await;
        let (mut seen, mut quiet_looks) = (0, 0);
        loop {
            let progress = self.progress.load(Relaxed);
            quiet_looks = if progress == seen && progress.is_multiple_of(2) { quiet_looks + 1 } else { 0 };
            if progress == 0 || quiet_looks == 4 {
                return;
            }
            seen = progress;
            let idle_timeout = self.shared.live.load().api.settings.idle_timeout;
            sleep(idle_timeout / 4).await;
        }
    }

    async fn respond(&self, request: Request<Incoming>, caller: Caller) -> Result<Response, Infallible> {
        let (started, route) = (Instant::now(), Route::of(request.uri().path()));
        self.progress.fetch_add(1, Relaxed);
        let response = if self.excess.is_some() && route != Route::Probe {
            Problem::overloaded("there are more connections than `server.max_connections`; retry")
                .into_response()
        } else {
            routes::respond((self.side, &self.shared, &self.router), caller, request).await
        };
        self.progress.fetch_add(1, Relaxed);
        let (status, took) = (response.status(), started.elapsed());
        self.shared.counts.request(route, status, took);
        tracing::debug!(route = route.as_str(), status = status.as_u16(), ?took, "request");
        Ok(response)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.counts.connections[self.side as usize].fetch_sub(self.excess.is_none().into(), Relaxed);
    }
}
