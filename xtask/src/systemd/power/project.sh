git config --global user.name Alice
git config --global user.email alice@example.invalid
git init -q -b main project
cd project
mkdir files
for number in $(seq 40); do echo "file $number" > "files/$number"; done
echo draft > own
printf '.env\nbuilt/\n' > .gitignore
echo secret > .env
cat > .lanes.toml <<'END'
copy = [".env"]
setup = "mkdir -p built && cp .env built/done"
check = '''grep -qx secret built/done && grep -qx secret .env &&
{ test -n "$(git status --porcelain)" || git rev-parse 'HEAD^{tree}' >> /kit/passed; }'''
repairs = 0
END
git add -A
git commit -qm Start
echo uncommitted >> own
touch /kit/passed /kit/complaints
lanes trust
