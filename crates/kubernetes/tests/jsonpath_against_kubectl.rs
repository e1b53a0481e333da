//! Compares the JSONPath dialect with real kubectl's on generated paths and objects.

use std::path::Path;
use std::process::Command;

use eks_cfn_kubernetes::jsonpath::JsonPath;
use eks_cfn_sandbox::Tool;
use fastrand::Rng;
use serde_json::{Value, json};

const CASES: u64 = 300;
const MUTATIONS: u64 = 20_000;

const ROOTS: &[&str] = &[
    ".spec.items",
    "$.spec.items",
    "['spec']['items']",
    ".spec.items[*].list",
    ".spec.items[0].list",
];
const SELECTORS: &[&str] = &[
    "[*]", "[*]", "[0]", "[-1]", "[2]", "[]", "[1:]", "[:-1]", "[::2]", "[0:9]", "[1,0]", "[::0]",
];
const FIELDS: &[&str] = &[
    "",
    ".name",
    ".count",
    ".any",
    ".any",
    ".list",
    ".missing",
    ".map",
    r".map.a\.b/c",
    ".map.x-y",
    ".map['a.b/c']",
    r".map['a\.b/c']",
    "['name', 'count']",
    ".any[0]",
    ".list[*]",
    r#"["name"]"#,
];
const OPERANDS: &[(&str, &str)] = &[
    ("@.name", "'b'"),
    ("@.name", r#""a""#),
    ("@.count", "1"),
    ("@.count", "@.count"),
    ("@.count", "1.0"),
    ("@.any", "true"),
    ("@.missing", "1"),
    ("@", "0.5"),
];
const OPERATORS: &[&str] = &["==", " == ", "!=", "<", "<=", ">", ">="];
const SEPARATORS: &[&str] = &["", ",", r#"{"\n"}"#, r"{'\t\u00e9'}", "{1.50}"];
/// Steps that visit an object's members, which kubectl does in random order.
const UNORDERED: &[&str] = &[".*", "..", "..name", "..x-y"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn scalar(rng: &mut Rng) -> Value {
    let text = json!("<a & \"b\">\t\\é\u{2028}\u{1}");
    let others = [json!(null), json!(true), json!(""), json!(-7), json!(i64::MAX), text];
    let floats = [0.5, -1234567.5, 123456.5, 1e-4, 1e-5, 2.5e-7, 1e20, 1e21];
    if rng.usize(..3) == 0 { json!(pick(rng, &floats)) } else { pick(rng, &others) }
}

fn item(rng: &mut Rng) -> Value {
    let list: Vec<Value> = (0..rng.usize(..4)).map(|_| scalar(rng)).collect();
    let mut item = json!({
        "name": pick(rng, &["a", "b", "c"]),
        "count": rng.i64(0..3),
        "list": list,
        "map": {"a.b/c": scalar(rng), "x-y": scalar(rng)},
    });
    if rng.usize(..4) > 0 {
        item["any"] = scalar(rng);
    }
    item
}

/// The items sit under `spec`, since kubectl would take `items` at the top for a List.
fn object(rng: &mut Rng) -> Value {
    let items: Vec<Value> = (0..rng.usize(..6)).map(|_| item(rng)).collect();
    json!({"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": {"items": items}})
}

fn path(rng: &mut Rng) -> String {
    let root = pick(rng, ROOTS);
    let selector = match rng.usize(..6) {
        0 => format!("[?(@{})]", pick(rng, FIELDS)),
        1 | 2 => {
            let (left, right) = pick(rng, OPERANDS);
            format!("[?({left}{}{right})]", pick(rng, OPERATORS))
        }
        _ => pick(rng, SELECTORS).to_owned(),
    };
    let (field, separator) = (pick(rng, FIELDS), pick(rng, SEPARATORS));
    let selection = format!("{root}{selector}");
    match rng.usize(..8) {
        0 => format!("range {selection}}}{{@.name}}{separator}{{@}}{{end}}.{{.kind"),
        1 => format!("range {selection}}}{{range .list[*]}}{{@}}{separator}{{end}};{{end"),
        2 => format!("{selection}{}", pick(rng, UNORDERED)),
        _ => format!("{selection}{field}"),
    }
}

/// What kubectl prints, or `None` if it refuses. It contacts no server.
fn ask_kubectl(kubectl: &Path, file: &Path, path: &str) -> Option<String> {
    let output = Command::new(kubectl)
        .env("KUBECONFIG", "/dev/null")
        .args(["patch", "--local", "--type=merge", "--patch={}", "--filename"])
        .arg(file)
        .arg(format!("--output=jsonpath={{{path}}}"))
        .output()
        .expect("kubectl runs");
    if output.status.success() {
        return Some(String::from_utf8(output.stdout).expect("kubectl prints UTF-8"));
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(complaint.contains("jsonpath"), "kubectl failed for another reason: {complaint}");
    None
}

fn ask_ours(object: &Value, path: &str) -> Option<String> {
    JsonPath::parse(path).ok()?.render(object).ok()
}

fn sorted_words(text: String) -> String {
    let mut words: Vec<&str> = text.split(' ').collect();
    words.sort_unstable();
    words.join(" ")
}

#[tokio::test]
async fn generated_paths_print_what_kubectl_prints() {
    let kubectl = Tool::Kubectl.fetch().await.expect("kubectl is available");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("object.json");
    let (mut printed, mut refused) = (0_u64, 0_u64);
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let (object, path) = (object(&mut rng), path(&mut rng));
        std::fs::write(&file, object.to_string()).unwrap();

        let mut theirs = ask_kubectl(&kubectl, &file, &path);
        let mut ours = ask_ours(&object, &path);
        if UNORDERED.iter().any(|step| path.ends_with(*step)) {
            theirs = theirs.map(sorted_words);
            ours = ours.map(sorted_words);
        }
        assert_eq!(ours, theirs, "seed {seed}: {path} on {object}");
        printed += u64::from(theirs.as_ref().is_some_and(|text| !text.is_empty()));
        refused += u64::from(theirs.is_none());
    }
    assert!(printed > CASES / 5 && refused > CASES / 20, "{printed} printed, {refused} refused");
}

#[test]
fn mutated_paths_never_panic() {
    let fragments: Vec<&str> =
        r#". .. * [ ] { } ( ) [?( )] ' " \ \u \x , : - = ! @ é range end 9223372036854775807"#
            .split(' ')
            .collect();
    let mut rendered = 0_u64;
    for seed in 0..MUTATIONS {
        let mut rng = Rng::with_seed(seed);
        let object = object(&mut rng);
        let mut parts: Vec<String> = path(&mut rng).chars().map(String::from).collect();
        for _ in 0..rng.usize(1..4) {
            let position = rng.usize(..parts.len());
            if rng.bool() {
                parts[position].clear();
            } else {
                parts[position].push_str(pick(&mut rng, &fragments));
            }
        }
        let path = parts.concat();
        let outcome = std::panic::catch_unwind(|| ask_ours(&object, &path));
        assert!(outcome.is_ok(), "seed {seed}: {path} on {object}");
        rendered += u64::from(matches!(outcome, Ok(Some(_))));
    }
    assert!(rendered > MUTATIONS / 20, "only {rendered} mutations reached the evaluator");
}
