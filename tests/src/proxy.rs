//! A forward proxy that demands a password, and leads only to loopback.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::block_on;

type Destinations = Arc<Mutex<BTreeSet<SocketAddr>>>;

/// A running proxy.
pub struct Proxy {
    address: SocketAddr,
    destinations: Destinations,
    server: JoinHandle<()>,
}

impl Proxy {
    /// The password. It holds characters that a URL has to escape.
    pub const PASSWORD: &'static str = "open@sesame:1";
    /// The same, escaped.
    pub const ESCAPED_PASSWORD: &'static str = "open%40sesame%3A1";

    /// Starts on a free port.
    pub fn start() -> Self {
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port should be free");
            let address = listener.local_addr().expect("the listener should have an address");
            let destinations = Destinations::default();
            let record = Arc::clone(&destinations);
            let server = tokio::spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(relay(client, Arc::clone(&record)));
                }
            });
            Self { address, destinations, server }
        })
    }

    /// The value for `https_proxy`, with credentials.
    pub fn url(&self) -> String {
        format!("http://tester:{}@{}", Self::ESCAPED_PASSWORD, self.address)
    }

    /// Whether it has relayed a connection to the host and port of `url`.
    pub fn reached(&self, url: &str) -> bool {
        let destination = destination(url).expect("the URL should name a loopback port");
        self.destinations.blocking_lock().contains(&destination)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Clients keep a connection for one destination, so its first request decides where all of it goes.
async fn relay(client: TcpStream, destinations: Destinations) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let credentials = BASE64_STANDARD.encode(format!("tester:{}", Proxy::PASSWORD));
    if !head.contains(&format!("Basic {credentials}")) {
        return refuse(&mut client, "407 Proxy Authentication Required").await;
    }
    let Some(destination) = head.split(' ').nth(1).and_then(destination) else {
        return refuse(&mut client, "502 Bad Gateway").await;
    };
    destinations.lock().await.insert(destination);
    let mut server = TcpStream::connect(destination).await?;
    server.set_nodelay(true)?;
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        server.write_all(head.as_bytes()).await?;
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn refuse(client: &mut BufReader<TcpStream>, status: &str) -> io::Result<()> {
    client.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await
}

/// The loopback address in a URL, or in the target of a CONNECT.
fn destination(target: &str) -> Option<SocketAddr> {
    let rest = target.split_once("://").map_or(target, |(_, rest)| rest);
    let address: SocketAddr = rest.split('/').next()?.parse().ok()?;
    address.ip().is_loopback().then_some(address)
}
