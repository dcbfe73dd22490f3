//! The steps of one test, which share servers that are slow to start. A step that fails does not hide the rest.

use std::{any::type_name, panic::AssertUnwindSafe, sync::Mutex, thread::panicking};

use futures_util::FutureExt;

/// It fails the test when it is dropped, if any step has failed.
#[derive(Default)]
pub struct Steps {
    failed: Mutex<Vec<String>>,
}

impl Steps {
    /// Runs the call of an async function, which gives the step its name.
    pub async fn run<F: Future<Output = ()>>(&self, step: F) {
        self.run_as(type_name::<F>().trim_end_matches("::{{closure}}"), step).await;
    }

    pub async fn run_as(&self, name: &str, step: impl Future<Output = ()>) {
        if AssertUnwindSafe(Box::pin(step)).catch_unwind().await.is_err() {
            eprintln!("that was step {name}");
            self.failed.lock().unwrap().push(name.to_owned());
        }
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        let failed = self.failed.get_mut().unwrap();
        assert!(failed.is_empty() || panicking(), "these steps failed: {failed:#?}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn check(holds: bool) {
        assert!(holds);
    }

    #[tokio::test]
    #[should_panic(expected = "[\n    \"groupd_tests::steps::tests::check\",\n    \"last\",\n]")]
    async fn every_step_runs_and_those_that_failed_fail_the_test() {
        let steps = Steps::default();
        steps.run(check(false)).await;
        steps.run(check(true)).await;
        steps.run_as("last", check(false)).await;
    }
}
