//! Random trees, edits and ignore rules: the patch turns before into after and back, and so does undo.
//!
//! `LANES_SEEDS=100..200` runs other seeds.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::scratch::{File, Files, Scratch, files};

const NAMES: [&[u8]; 12] = [
    b"a",
    b"b.log",
    b".env",
    b"build",
    b"with space",
    b"tab\tand\nline",
    b"-dash",
    b"\"quote\\",
    b"*[glob]",
    b":(top)",
    "né✓".as_bytes(),
    // macOS has no names that are not UTF-8.
    if cfg!(target_os = "macos") { b"cafe" } else { b"caf\xe9" },
];
const RULES: [&str; 9] = ["*.log", ".env", "build/", "build", "a", "/a/*", "!b.log", "with*", "*"];
const LINES: [&[u8]; 8] = [
    b"plain\n",
    b"caf\xe9\n",
    b"crlf\r\n",
    b"trailing \t\n",
    b"\n",
    b"diff --git a/a b/a\n",
    b"no end",
    b"\0\xff",
];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn any_path(rng: &mut Rng) -> PathBuf {
    (0..rng.usize(1..=3)).map(|_| OsStr::from_bytes(pick(rng, &NAMES))).collect()
}

fn any_file(rng: &mut Rng) -> File {
    let mut content = format!("{}\n", rng.u32(..)).repeat(rng.usize(..12)).into_bytes();
    (0..rng.usize(..3)).for_each(|_| content.extend(pick(rng, &LINES)));
    match rng.usize(..6) {
        // `git apply` refuses to replace a link that leads to another link.
        0 => File::Link([&b"nowhere/"[..], pick(rng, &NAMES)].concat()),
        1 => File::Executable(content),
        _ => File::Plain(content),
    }
}

/// Writes a file, in place of whatever is in its way.
fn put(root: &Path, path: &Path, file: &File) {
    let mut place = root.to_owned();
    for part in path {
        fs::create_dir_all(&place).unwrap();
        place.push(part);
        if place.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&place).unwrap();
        }
    }
    let _ = fs::remove_dir_all(&place);
    match file {
        File::Link(target) => symlink(OsStr::from_bytes(target), &place).unwrap(),
        File::Plain(content) | File::Executable(content) => fs::write(&place, content).unwrap(),
    }
    if matches!(file, File::Executable(_)) {
        fs::set_permissions(&place, Permissions::from_mode(0o755)).unwrap();
    }
}

fn edit(rng: &mut Rng, root: &Path) {
    let old = rng.choice(files(root)).filter(|(path, _)| !path.ends_with(".gitignore"));
    match (rng.usize(..10), old) {
        (0, Some((path, _))) => fs::remove_file(root.join(path)).unwrap(),
        (1, Some((path, file))) => {
            fs::remove_file(root.join(path)).unwrap();
            put(root, &any_path(rng), &file);
        }
        (2, Some((path, File::Plain(content)))) => put(root, &path, &File::Executable(content)),
        (3 | 4, Some((path, File::Plain(content)))) => {
            put(root, &path, &File::Plain([&content[..], pick(rng, &LINES)].concat()));
        }
        (5, Some((path, _))) => put(root, &path, &any_file(rng)),
        (6, _) => {
            let rules: String =
                (0..rng.usize(..4)).map(|_| pick(rng, &RULES).to_owned() + "\n").collect();
            let file =
                pick(rng, &[".gitignore", ".gitignore", "a/.gitignore", ".git/info/exclude"]);
            put(root, Path::new(file), &File::Plain(rules.into()));
        }
        _ => put(root, &any_path(rng), &any_file(rng)),
    }
}

fn work(rng: &mut Rng, scratch: &Scratch) {
    let commands = [
        "git add -A",
        "git add -A; git commit -q --allow-empty -m Work",
        "git add -Af; git commit -q --allow-empty -m Forced",
        "git rm -qrf --cached --ignore-unmatch .",
        "true",
    ];
    for command in [pick(rng, &commands), "true"] {
        (0..rng.usize(3..14)).for_each(|_| edit(rng, Path::new(&scratch.root)));
        scratch.sh(command);
    }
}

/// The files that git tracks or would offer to.
fn visible(scratch: &Scratch) -> BTreeSet<PathBuf> {
    scratch.sh("git ls-files -z --cached --others --exclude-standard > ~/visible");
    let list = fs::read(scratch.top.join("visible")).unwrap();
    list.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into()).collect()
}

/// Some versions of git, 2.47 among them, forget a deleted file's mode when they reverse any patch,
/// unless it is named once more.
const REVERSE: &str =
    r"LC_ALL=C sed '/^deleted file mode /{p;s/deleted file/new/;}' ~/patch | git apply --reverse";

fn applied(scratch: &Scratch, start: &Files, command: &str) -> Files {
    let copy = tempfile::tempdir_in(&scratch.top).unwrap();
    start.iter().for_each(|(path, file)| put(copy.path(), path, file));
    scratch.sh_in(&copy, &format!("{command} || {{ cat ~/patch; false; }}"));
    files(copy.path())
}

fn assert_same(found: &Files, expected: &Files, context: &str) {
    for path in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(path), expected.get(path), "{path:?} in {context}");
    }
}

async fn round_trip(seed: u64) -> [bool; 3] {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let scratch = Scratch::empty();
    let root = Path::new(&scratch.root);
    work(rng, &scratch);
    work(rng, &scratch);
    let seen_before = visible(&scratch);
    let (before, hidden): (Files, Files) =
        files(root).into_iter().partition(|(path, _)| seen_before.contains(path));
    let repository = scratch.repository();
    scratch.begin("t").await;
    assert!(scratch.repository() == repository, "seed {seed}: the baseline changed the repository");

    work(rng, &scratch);
    if rng.bool() {
        scratch.sh("git commit -q --amend --allow-empty -m Rewritten || true
            git reflog expire --expire=now --all; git gc -q --prune=now");
    }
    let seen_after = visible(&scratch);
    let mut after = files(root);
    let was_hidden = |path: &Path| path.ancestors().any(|path| hidden.contains_key(path));
    let is_hidden_now =
        after.keys().any(|path| before.contains_key(path) && !seen_after.contains(path));
    let is_shown_now = after.keys().any(|path| was_hidden(path) && seen_after.contains(path));
    after.retain(|path, _| {
        before.contains_key(path) || (seen_after.contains(path) && !was_hidden(path))
    });
    let repository = scratch.repository();
    let diff = scratch.diff("t").await;
    assert!(scratch.repository() == repository, "seed {seed}: the diff changed the repository");

    assert_eq!(diff.patch.is_empty(), before == after, "seed {seed}");
    for patch in [diff.patch.as_bytes(), &diff.raw_patch] {
        if !patch.is_empty() {
            fs::write(scratch.top.join("patch"), patch).unwrap();
            let context = format!("seed {seed}:\n{}", diff.patch);
            assert_same(&applied(&scratch, &before, "git apply ~/patch"), &after, &context);
            assert_same(&applied(&scratch, &after, REVERSE), &before, &context);
        }
    }
    [is_hidden_now, is_shown_now, !diff.raw_patch.is_empty()]
}

fn seeds(default: &str) -> std::ops::Range<u64> {
    let seeds = std::env::var("LANES_SEEDS").unwrap_or(default.into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Returns whether the undo went through.
async fn turns_and_undo(seed: u64) -> bool {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let scratch = Scratch::empty();
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    work(rng, &scratch);
    let mut states = vec![(scratch.files(), visible(&scratch))];
    for turn in 1..=3 {
        snapshots.before_step(&git, root, "t", turn).await.unwrap();
        work(rng, &scratch);
        snapshots.after_step(&git, root, "t", turn, std::time::SystemTime::now()).await.unwrap();
        states.push((scratch.files(), visible(&scratch)));
    }
    scratch.sh("git commit -q --amend --allow-empty -m Rewritten || true
        git reflog expire --expire=now --all; git gc -q --prune=now");
    let repository = scratch.repository();

    // A turn's patch holds only true changes, and all that git could see from the start.
    let to = rng.usize(..3);
    let mut undone = BTreeSet::new();
    for turn in to + 1..=3 {
        let ((before, seen_before), (after, seen_after)) = (&states[turn - 1], &states[turn]);
        let named = snapshots.files_of("t", turn as u32).unwrap().unwrap();
        let is_named = |path: &Path| named.iter().any(|name| *name == path.to_string_lossy());
        for path in before.keys().chain(after.keys()) {
            let is_changed = before.get(path) != after.get(path);
            let was_hidden = states[..turn].iter().any(|(files, seen)| {
                path.ancestors().any(|path| files.contains_key(path) && !seen.contains(path))
            });
            let is_seen =
                if before.contains_key(path) { seen_before } else { seen_after }.contains(path);
            let context = format!("seed {seed}, turn {turn}: {path:?}");
            assert!(is_changed || !is_named(path), "{context} is named");
            assert!(
                !is_changed || was_hidden || !is_seen || is_named(path),
                "{context} is not named"
            );
            undone.extend(is_named(path).then(|| path.clone()));
        }
        let patch = snapshots.diff(&git, root, "t", Some(turn as u32)).await.unwrap().patch;
        if !patch.is_empty() {
            fs::write(scratch.top.join("patch"), &patch).unwrap();
            let part = |files: &Files| {
                files.clone().into_iter().filter(|(path, _)| is_named(path)).collect()
            };
            let context = format!("seed {seed}, turn {turn}:\n{patch}");
            assert_same(
                &applied(&scratch, &part(before), "git apply ~/patch"),
                &part(after),
                &context,
            );
        }
    }

    let last = &states[3].0;
    let context = format!("seed {seed}, to {to}");
    if let Err(error) = scratch.undo(1, Some(to as u32)).await {
        // Nobody else has worked here, so only a file that was ignored can stand in the way.
        let error = error.to_string();
        let named = error.split_once(" in ").and_then(|(_, rest)| rest.split_once(';'));
        assert!(named.is_some() || undone.is_empty(), "{context}: {error}");
        let named = named.into_iter().flat_map(|(names, _)| names.split(", "));
        for name in named.filter(|name| !name.ends_with(" more")) {
            let was_hidden = states.iter().any(|(files, seen)| {
                let mut hidden = files.keys().filter(|path| !seen.contains(*path));
                hidden.any(|path| Path::new(name).starts_with(&*path.to_string_lossy()))
            });
            assert!(was_hidden, "{context}: {error}");
        }
        assert_same(&scratch.files(), last, &context);
        return false;
    }
    let now = scratch.files();
    for path in now.keys().chain(last.keys()).chain(&undone) {
        let was_hidden =
            states.iter().any(|(files, seen)| files.contains_key(path) && !seen.contains(path));
        let allowed = match (undone.contains(path), was_hidden) {
            (false, _) => &states[3..],
            (true, false) => &states[to..=to],
            (true, true) => &states[to..],
        };
        assert!(
            allowed.iter().any(|(files, _)| files.get(path) == now.get(path)),
            "{path:?} in {context}"
        );
    }
    assert_eq!(scratch.undo(2, None).await.unwrap().to, 3);
    assert_same(&scratch.files(), last, &context);
    assert!(scratch.repository() == repository, "{context}: the repository has changed");
    true
}

#[tokio::test]
async fn each_turn_has_its_patch_and_an_undo_restores_just_those_files_and_can_be_undone() {
    let mut went_through = 0;
    for seed in seeds("0..4") {
        went_through += usize::from(turns_and_undo(seed).await);
    }
    assert!(went_through > 0, "no undo went through");
}

#[tokio::test]
async fn a_patch_turns_before_into_after_and_back_and_the_repository_is_untouched() {
    let mut met = Vec::new();
    for seed in seeds("0..10") {
        met.push(round_trip(seed).await);
    }
    let cases = ["a file became ignored", "a file ceased to be ignored", "text was not UTF-8"];
    for (number, case) in cases.iter().enumerate() {
        assert!(met.iter().any(|met| met[number]), "in no seed: {case}");
    }
}
