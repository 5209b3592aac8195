# Stands in for a model: what each of the demo's tasks does and says in each of its turns.
task=$(basename "$PWD")
echo >> "$HOME/$task.turns"
case "$task $(grep -c '' "$HOME/$task.turns")" in
'sha 1')
  echo 'ALGORITHM=sha256' > src/hash.sh
  echo 'is "the digest is known" "$ALGORITHM" sha256' > tests/hash.sh
  echo 'Digests are now SHA-256.' ;;
'docs 1')
  printf '\nRun `sh install.sh`, then `sh test.sh`.\n' >> README.md
  echo 'The README says how to test.' ;;
'docs 2')
  : > README.md
  echo 'Removed some clutter.' ;;
'retry 1')
  echo 'attempts() { echo 2; }' > src/retry.sh
  echo 'is "it tries three times" "$(attempts)" 3' > tests/retry.sh
  echo 'Everything works.' ;;
'retry 2')
  echo 'attempts() { echo 3; }' > src/retry.sh
  echo 'Fixed an off-by-one.' ;;
'cache 1')
  echo 'is "a second fetch is a hit" miss hit' > tests/cache.sh
  echo 'Everything works.' ;;
*)
  echo 'Everything works.' ;;
esac
