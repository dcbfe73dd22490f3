//! `--queues -`.

use groupd_tests::Site;

use crate::{assert_exit, pipe};

const CONFIG: &str = r#"
providers.local = { type = "static", path = "groups.csv" }
chains.default.providers = ["local"]
"#;

const QUEUES: &str = "
partitions:
  - name: default
    placementrules: [{name: provided}]
    queues:
      - name: root
        queues:
          - name: ml
            submitacl: ACL
            limits: [{groups: [ml.ops], maxapplications: 2}]
";

const CONFIG_MAP: &str = "{kind: ConfigMap, metadata: {name: yunikorn-configs}}";

#[test]
fn every_command_that_takes_queues_reads_them_from_standard_input() {
    let site = Site::new(CONFIG);
    site.write("groups.csv", "user,group\nalice,ml\nalice,ml.ops\n").write("configs.yaml", CONFIG_MAP);
    let (good, faulty) = (QUEUES.replace("ACL", "' ml'"), QUEUES.replace("ACL", "ml"));
    for (line, input, code, part) in [
        ("queues alice --queue root.ml --queues -", &good, 0, "root.ml"),
        ("lint --queues -", &good, 0, "0 findings"),
        ("lint --queues -", &faulty, 1, "group_as_user"),
        ("import configs.yaml --queues -", &good, 0, "ml_ops"),
    ] {
        assert_exit(&pipe(&site, line, input), code, &[part]);
        assert_exit(&pipe(&site, line, "partitions: ["), 2, &["standard input: "]);
        assert_exit(&pipe(&site, line, ""), 2, &["standard input: "]);
    }
    assert_exit(&pipe(&site, "import - --queues -", CONFIG_MAP), 2, &["can be read only once"]);
}
