//! Random changes to all that git reads: what is remembered is what git would say.
//!
//! `LANES_SEEDS=100..200` runs other seeds.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use lanes_proto::v1::Environment;

use super::stamp::{Inventory, Moment};
use super::*;

/// Each changes what git says, and is followed by what takes it back. Rules and contents are rewritten
/// in place, at the same size and with the same `mtime`.
const CHANGES: &[[&str; 2]] = &[
    ["put a/b/file 2", "put a/b/file 1"],
    ["chmod +x a/file", "chmod -x a/file"],
    ["touch a/b/new", "rm a/b/new"],
    ["touch empty/deep/new", "rm empty/deep/new"],
    ["touch many/33/new.log", "rm many/33/new.log"],
    ["mv a/b ~/b", "mv ~/b a/b"],
    ["mv a/b a/c; ln -s c a/b", "rm a/b; mv a/c a/b"],
    ["mv top ~; mkdir top", "rmdir top; mv ~/top ."],
    ["mv $PWD ~/was; cp -a ~/was $PWD; touch $PWD/copy", "rm -r $PWD; mv ~/was $PWD"],
    ["put .gitignore '*.log out/ u1'", "put .gitignore '*.log out/ x1'"],
    ["put cache/.gitignore '.* x'", "put cache/.gitignore '.* u'"],
    ["put $REPOSITORY/info/exclude u2", "put $REPOSITORY/info/exclude x2"],
    ["echo u3 > ~/.config/git/ignore", "rm ~/.config/git/ignore"],
    ["git config core.excludesFile ../rules", "git config --unset core.excludesFile"],
    ["git config -f ~/included core.autocrlf false", "rm ~/included"],
    ["put ~/linked '*.crlf -text'", "put ~/linked '*.xxxx -text'"],
    ["echo '* -text' > $REPOSITORY/info/attributes", "rm $REPOSITORY/info/attributes"],
    ["git add u4", "git rm -q --cached u4"],
    ["git add -f out/kept", "git rm -q --cached out/kept"],
    ["git update-index --assume-unchanged a/file", "git update-index --no-assume-unchanged a/file"],
    ["git update-ref $(git symbolic-ref HEAD) first", "git update-ref HEAD second"],
    ["git symbolic-ref HEAD refs/heads/other", "git symbolic-ref HEAD refs/heads/work"],
    ["git replace second first", "git replace -d $(git rev-parse second)"],
    ["git config --global core.autocrlf false", "git config --global core.autocrlf input"],
    ["git init -q nest", "rm -r nest/.git"],
];
/// These may go unnoticed, or change nothing that git says.
const NOISE: [&str; 4] =
    ["echo >> out/deep/built; echo >> a/x.log", "git pack-refs --all", "touch top", "true"];

const FUNCTIONS: &str = r#"set -f
    put() { touch -r "$1" ~/time; case "$1" in *ignore) printf '%s\n' $2;; *) echo "$2";; esac > "$1"; touch -r ~/time "$1"; }"#;
const START: &str = r#"
    mkdir -p .config/git main; echo u5 > rules; echo '*.xxxx -text' > linked; ln -s linked attributes
    git config --global user.name Test; git config --global user.email test@example.invalid
    git config --global core.attributesFile '~/attributes'
    git config --global core.fsync none; git config --global core.autocrlf input
    git config --global include.path included
    cd main; git init -q -b main; git commit -q --allow-empty -m First; git tag first; git branch other
    echo x2 > .git/info/exclude
    if $IS_WORKTREE; then git worktree add -q -b work ../checkout
    else git checkout -q -b work; cd; mv main checkout; fi
    cd ~/checkout; mkdir -p a/b empty/deep out/deep cache nest $(seq -f many/%g 40)
    printf '%s\n' '*.log' out/ x1 > .gitignore; printf '%s\n' '.*' u > cache/.gitignore
    for file in top a/file a/b/file a/x.log out/kept cache/u; do echo 1 > $file; done
    printf '1\r\n' > a.crlf; git add -A; git commit -qm Second; git tag second
    touch u1 u2 u3 u4 u5 nest/file; touch -t 200101010000 a.crlf"#;

struct Home {
    folder: tempfile::TempDir,
    environment: Environment,
}

impl Home {
    fn new(is_worktree: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository =
            folder.path().join(if is_worktree { "main/.git" } else { "checkout/.git" });
        let variables = [
            ("HOME", folder.path().into()),
            ("PATH", env::var_os("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("IS_WORKTREE", is_worktree.to_string().into()),
            ("REPOSITORY", repository.into()),
        ];
        let environment = variables.map(|(name, value)| (name.into(), value)).into_iter().collect();
        let home = Self { folder, environment };
        home.sh(home.folder.path(), START).expect("the start");
        home
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("checkout")
    }

    fn sh(&self, folder: &Path, script: &str) -> Result<()> {
        let mut shell = Command::new("sh");
        shell.env_clear().envs(self.environment.pairs()).current_dir(folder);
        let output = shell.args(["-ec", &format!("{FUNCTIONS}\n{script}")]).output()?;
        anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// Returns what git says, and whether that was known without it.
    async fn compare(&self, context: &str) -> (Status, bool) {
        let (git, root) = (Git::new(&self.environment), self.root());
        let ours = read(&git, &root).await.unwrap();
        let output = git.at(&root, Status::COMMAND).bytes().await.unwrap();
        let listing = git.at(&root, LIST_INDEX).bytes().await.unwrap();
        let (gits, was_known) = (Status::parse(&output, &marked(&listing)).unwrap(), ours.is_flat);
        assert_eq!(Status { is_flat: false, ..ours }, gits, "{context}");
        (gits, was_known)
    }

    /// Looks until git is no longer needed.
    async fn settle(&self, context: &str) -> Status {
        for _ in 0..300 {
            let (status, was_known) = self.compare(context).await;
            let needs_git = ["nest/.git", "top"].iter().any(|it| self.root().join(it).is_dir());
            if was_known || needs_git || !keeps_times(&self.root()) {
                return status;
            }
        }
        panic!("git is asked for ever, {context}");
    }
}

#[tokio::test]
async fn every_kind_of_change_is_noticed_and_then_git_is_no_longer_needed() {
    for is_worktree in [false, true] {
        let home = Home::new(is_worktree);
        for scripts @ [change, _] in CHANGES {
            let mut said = vec![home.settle(&format!("before {change}")).await];
            for script in scripts {
                home.sh(&home.root(), script).expect(script);
                said.push(home.settle(&format!("after {script}")).await);
            }
            assert_ne!(said[0], said[1], "git says the same after {change}");
        }
    }
}

#[tokio::test]
async fn random_changes_are_noticed_however_soon_they_follow_a_look() {
    let seeds = env::var("LANES_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut rng = Rng::with_seed(seed);
        let home = Home::new(rng.bool());
        let (mut made, mut story) = (BTreeSet::new(), format!("seed {seed}"));
        for _ in 0..40 {
            let number = rng.usize(..CHANGES.len() + NOISE.len());
            let script = match CHANGES.get(number) {
                Some([_, back]) if made.remove(&number) => back,
                Some([change, _]) if made.insert(number) => change,
                _ => NOISE[number - CHANGES.len()],
            };
            // One change may stand in another's way, and what it got to is a change too.
            let _ = home.sh(&home.root(), script);
            story = format!("{story}\n{script}");
            for _ in 0..rng.usize(..4) {
                home.compare(&story).await;
            }
        }
    }
}

#[tokio::test]
async fn what_is_ignored_is_not_looked_at_but_another_shell_asks_again() {
    let mut home = Home::new(false);
    home.settle("at first").await;
    home.sh(&home.root(), "echo >> a/x.log; git init -q out/deep").unwrap();
    assert_eq!(home.compare("in an ignored folder").await.1, keeps_times(&home.root()));
    let parameters = "'core.excludesFile=../rules'".into();
    home.environment.vars.insert("GIT_CONFIG_PARAMETERS".into(), parameters);
    assert!(!home.compare("in another shell").await.1);
}

#[tokio::test]
async fn before_a_deletion_git_is_asked_about_a_file_that_is_newer_than_the_index() {
    let home = Home::new(true);
    let (git, root) = (Git::new(&home.environment), home.root());
    home.sh(&root, "git add -A; git commit -qm All").unwrap();
    home.settle("with all committed").await;
    assert_eq!(read_surely(&git, &root).await.unwrap().is_flat, keeps_times(&root));
    home.sh(&root, "touch top").unwrap();
    home.settle("with a file touched").await;
    assert!(!read_surely(&git, &root).await.unwrap().is_flat);
}

#[test]
fn a_file_that_could_change_again_within_its_tick_has_no_stamp() {
    let folder = tempfile::tempdir().unwrap();
    let files = [folder.path().join("file")];
    for _ in 0..100 {
        let before = Moment::now();
        fs::write(&files[0], "").unwrap();
        assert_eq!(before.stamp_files(&files), None);
        assert!(Inventory::take(folder.path(), &BTreeSet::new(), before).is_none());
    }
}
