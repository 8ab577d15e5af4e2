#!/usr/bin/env bash
# Usage: install-jars.sh NAME
# Puts the jars that scripts/jars/NAME.xml depends on into .deps/NAME, and the JDK that runs them into .deps/java.
# Maven reads the user's settings, so mirrors and proxies apply.
set -euo pipefail
source scripts/common.sh

name=$1
pom="scripts/jars/$name.xml"
wanted=$(sha256sum <"$pom")

scripts/install-packages.sh java openjdk=21 maven=3.9 'openssl>=3.2'

lock "$name"
[[ "$(stamp_of "$name")" == "$wanted" ]] && exit 0

echo "Installing into .deps/$name with Maven: $pom"
rm -rf "${deps:?}/$name"
mkdir -p "$deps/$name/download"

# This JDK brings its own list of certificate authorities, which lacks any that the machine's owner has added.
for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [[ -f "$bundle" ]] || continue
  trusted="$deps/$name/download/trusted.p12"
  "$deps/java/bin/openssl" pkcs12 -export -nokeys -jdktrust anyExtendedKeyUsage -certpbe NONE -nomac -passout pass: \
    -in "$bundle" -out "$trusted"
  export MAVEN_OPTS="-Djavax.net.ssl.trustStore=$trusted ${MAVEN_OPTS:-}"
  break
done

JAVA_HOME="$deps/java/lib/jvm" "$deps/java/bin/mvn" --batch-mode --quiet --strict-checksums --file "$pom" \
  -Dmaven.repo.local="$deps/$name/download" -DoutputDirectory="$deps/$name" -DincludeScope=runtime \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
rm -r "$deps/$name/download"
write_stamp "$name" "$wanted"
