//! What makes a local chart server look private or remote. Nothing here leads beyond loopback.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eks_cfn_tests::block_on;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// Serves `router` on a free port for as long as the tests run.
pub fn serve(router: Router) -> SocketAddr {
    block_on(async move {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move { axum::serve(listener, router).await });
        address
    })
}

#[derive(Clone)]
struct Gate {
    upstream: SocketAddr,
    authorization: String,
    client: reqwest::Client,
}

/// A server that passes on to `upstream` only the requests that carry this login.
pub fn behind_login(upstream: SocketAddr, username: &str, password: &str) -> SocketAddr {
    let authorization =
        format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    serve(Router::new().fallback(admit).with_state(Gate { upstream, authorization, client }))
}

async fn admit(
    State(gate): State<Gate>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
) -> Response {
    let offered = headers.remove(header::AUTHORIZATION);
    if offered.is_none_or(|offered| offered.as_bytes() != gate.authorization.as_bytes()) {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"charts\"")];
        return (StatusCode::UNAUTHORIZED, challenge).into_response();
    }
    let url = format!("http://{}{uri}", gate.upstream);
    let reply = gate.client.request(method, url).headers(headers).send().await.unwrap();
    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove(header::TRANSFER_ENCODING);
    (status, headers, reply.bytes().await.unwrap()).into_response()
}

/// A proxy that answers every CONNECT itself, as `host`, with the content of `upstream`.
///
/// Returns its address, and the certificate of the authority that vouches for it.
pub fn proxy_as(host: &str, upstream: SocketAddr) -> (SocketAddr, String) {
    let (acceptor, authority) = identity(host);
    let address = block_on(async move {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(client, acceptor.clone(), upstream));
            }
        });
        address
    });
    (address, authority)
}

async fn tunnel(mut client: TcpStream, tls: TlsAcceptor, upstream: SocketAddr) -> io::Result<()> {
    let mut head: Vec<u8> = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let mut client = tls.accept(client).await?;
    let mut server = TcpStream::connect(upstream).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn identity(host: &str) -> (TlsAcceptor, String) {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let pem = authority.self_signed(&authority_key).unwrap().pem();

    let mut server = CertificateParams::new(vec![host.to_owned()]).unwrap();
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = server.signed_by(&key, &Issuer::new(authority, authority_key)).unwrap();
    let key = PrivateKeyDer::Pkcs8(PrivatePkcs8KeyDer::from(key.serialize_der()));
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key)
        .unwrap();
    (TlsAcceptor::from(Arc::new(config)), pem)
}
