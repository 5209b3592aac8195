# Makes the demo's project in the current directory. Its tests need an ignored file and an ignored folder.
mkdir src tests
printf '.env\ndeps/\n' > .gitignore
echo 'TOKEN=secret' > .env
echo '# Fetch' > README.md
echo 'ALGORITHM=md5' > src/hash.sh
echo 'attempts() { echo 1; }' > src/retry.sh
echo 'is "the digest is known" "$ALGORITHM" md5' > tests/hash.sh

cat > install.sh <<'END'
mkdir -p deps
echo 'is() { [ "$2" = "$3" ] && echo "ok: $1" || { echo "FAILED: $1: got $2, want $3"; exit 1; }; }' > deps/assert.sh
END

cat > test.sh <<'END'
for file in .env deps/assert.sh src/*.sh tests/*.sh; do . "./$file"; done
END

cat > .lanes.toml <<'END'
worktree = true
copy = [".env"]
setup = "sh install.sh"
check = "sh test.sh"
END
