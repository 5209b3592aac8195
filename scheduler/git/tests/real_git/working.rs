//! A task `t` at work in its own worktree, beside the person's checkout `~/project`.

use anyhow::Result;
use lanes_git::landing::{self, Advanced, Prepared, Request};
use lanes_git::worktrees::{self, Base, Tree};

use crate::scratch::Scratch;

pub struct Working {
    /// Its `root` is the worktree.
    pub scratch: Scratch,
    pub request: Request,
}

pub async fn worktree(scratch: &Scratch, name: &str) -> Tree {
    let (folder, origin) = (scratch.top.join("state/worktrees"), scratch.top.join("project"));
    let plan = worktrees::plan(&scratch.git(), origin.to_str().unwrap(), &folder, name, None).await;
    let plan = plan.unwrap().unwrap();
    worktrees::create(&scratch.git(), &plan.tree, &plan.start).await.unwrap();
    plan.tree
}

impl Working {
    /// The project has `notes` and what `script` makes, and an ignored `.env` that the worktree gets.
    pub async fn on(script: &str) -> Self {
        let mut scratch = Scratch::with(&format!(
            "printf '.env\\nout\\n' > .gitignore; echo KEY=1 > .env\n{script}"
        ));
        let tree = worktree(&scratch, "t").await;
        let prepared =
            worktrees::prepare(&scratch.git(), &tree, &Base::AsItIs, &[".env".into()]).await;
        scratch.root = tree.path.clone();
        let request = Request {
            tree,
            tasks: vec!["t".into()],
            into: "main".into(),
            message: "Landed".into(),
            copied: prepared.unwrap().copied,
            may_repair: true,
        };
        Self { scratch, request }
    }

    /// A task in a new worktree `name` that starts from `base`, and gets `.env`.
    pub async fn beside(&self, name: &str, base: &Base) -> Self {
        let mut tree = worktree(&self.scratch, name).await;
        let prepared = worktrees::prepare(&self.scratch.git(), &tree, base, &[".env".into()]).await;
        let prepared = prepared.unwrap();
        tree.base = prepared.base.unwrap_or(tree.base);
        let scratch = self.scratch.beside(&tree.path, name);
        let request = Request { tree, copied: prepared.copied, ..self.request.clone() };
        Self { scratch, request }
    }

    pub fn work(&self) -> Base {
        let Request { tree, copied, .. } = self.request.clone();
        Base::Work { root: tree.path.clone(), tree: Some(tree), message: "Lent".into(), copied }
    }

    /// Runs a script in the person's checkout. `change FROM TO` replaces a line of `notes`.
    #[track_caller]
    pub fn person(&self, script: &str) -> String {
        self.scratch.sh_in(self.scratch.top.join("project"), &format!("{CHANGE}\n{script}"))
    }

    pub async fn turn(&self, seq: u32, script: &str) {
        self.scratch
            .step(seq, &format!("{CHANGE}\nperson() {{ (cd ~/project; \"$@\"); }}\n{script}"))
            .await;
    }

    pub async fn prepare(&self) -> Result<Prepared> {
        landing::prepare(&self.scratch.git(), &self.scratch.snapshots, &self.request).await
    }

    /// The target's commit, and the one that is to follow it.
    pub async fn ready(&self) -> [String; 2] {
        match self.prepare().await.unwrap() {
            Prepared::Ready { commit, onto, tree, .. } => {
                assert_eq!(tree, self.scratch.look().await.tree);
                assert_eq!(commit, self.scratch.sh("git rev-parse HEAD"));
                [onto, commit]
            }
            other => panic!("{other:?}"),
        }
    }

    pub async fn advance(&self, [onto, commit]: &[String; 2]) -> Result<Advanced> {
        let Request { tree, into, .. } = &self.request;
        landing::advance(&self.scratch.git(), tree, into, onto, commit).await
    }

    pub async fn release(&self, head: &str) -> Result<Vec<String>> {
        let Request { tree, tasks, .. } = &self.request;
        landing::release(&self.scratch.git(), &self.scratch.snapshots, tree, head, tasks).await
    }

    pub async fn land(&self) {
        let commits = self.ready().await;
        assert_eq!(self.advance(&commits).await.unwrap(), Advanced::Moved);
        self.release(&commits[1]).await.unwrap();
    }

    /// The subjects on `main` after the first, oldest first.
    pub fn subjects(&self) -> String {
        self.person("git log --reverse --format=%s main | sed 1d | xargs")
    }
}

const CHANGE: &str = r#"change() { sed "s/^$1$/$2/" notes > ~/changed; cat ~/changed > notes; }"#;
