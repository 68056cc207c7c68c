# An image that runs `donky serve` on the folder /sites. See docs/operating.md.
#
#   npm pack
#   docker build --tag donky .
#   docker run --publish 8080:8080 --volume "$PWD/examples/sites:/sites:ro" donky

# The package needs glibc and x86-64.
FROM --platform=linux/amd64 node:24-bookworm-slim

# If a worker dies, its tenants' processes pass to process 1, and Node would never reap them.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends tini \
  && rm -rf /var/lib/apt/lists/*

COPY donky-*.tgz /tmp/
RUN npm install --global --offline --ignore-scripts --cache /tmp/npm /tmp/donky-*.tgz \
  && rm -rf /tmp/npm /tmp/donky-*.tgz \
  && mkdir /sites

# A number, so that Kubernetes can tell that it is not root. It owns no file, and has no home.
USER 10001:10001
EXPOSE 8080 9080

# No shell stands between SIGTERM and the server. The container's arguments are further options.
ENTRYPOINT ["tini", "--", "donky", "serve", "/sites", "--host=0.0.0.0"]
