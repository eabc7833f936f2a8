# The container image and the Debian package, and their tests.

.PHONY: image image-root deb test-image test-deb test-compose

DEPLOY_PYTEST = TENSORD=$(BUILD)/tensord PYTHONPATH=tests/api $(PYTHON) -B -m pytest -q \
    -p no:cacheprovider $(PYTEST_ARGS)

# ---- The image ----

IMAGE ?= tensord:$(VERSION)
IMAGE_ROOT ?= $(BUILD)/image/prebuilt/image

# Docker's client is often there without its engine.
ENGINE ?= $(shell docker info >/dev/null 2>&1 && echo docker || command -v podman || command -v buildah)

# The others default to the OCI format, which has no place for a health check.
BUILD_IMAGE = $(if $(filter %docker,$(ENGINE)),$(ENGINE) build,$(ENGINE) build --format docker --layers)

# PREBUILT=1 puts this machine's programs and libraries in place of the first stage.
image: $(if $(PREBUILT),image-root) ## build the container image (IMAGE=..., BASE=..., ENGINE=...)
	$(if $(ENGINE),,$(error There is no running Docker, no Podman and no Buildah))
	$(BUILD_IMAGE) -f deploy/Dockerfile -t $(IMAGE) $(if $(BASE),--build-arg BASE=$(BASE)) \
		$(if $(PREBUILT),--build-context build=$(dir $(IMAGE_ROOT))) $(IMAGE_FLAGS) .

image-root: $(BUILD)/tensord $(BUILD)/tensorctl
	deploy/image-root.sh $(IMAGE_ROOT) $^

TEST_BASE := localhost/tensord-test-base
TEST_IMAGE := localhost/tensord-test

# A base that needs no registry.
$(BUILD)/image/base/rootfs.tar:
	@mkdir -p $(@D)
	mmdebstrap --quiet --variant=apt bookworm $@

test-image: ## as root, build the image with Buildah and run it (PREBUILT=1 compiles nothing inside)
	@deploy/install-deps.sh build test image image-test
ifndef PREBUILT
	@$(MAKE) $(BUILD)/image/base/rootfs.tar
	printf 'FROM scratch\nADD rootfs.tar /\n' | \
		buildah build --quiet --layers -t $(TEST_BASE) -f - $(BUILD)/image/base
endif
	@$(MAKE) image ENGINE=buildah IMAGE=$(TEST_IMAGE) BASE=$(TEST_BASE) IMAGE_FLAGS=--isolation=chroot
	IMAGE=$(TEST_IMAGE) $(DEPLOY_PYTEST) tests/deploy/test_image.py

test-compose: $(BUILD)/tensord ## check the Compose file, and let its Prometheus scrape a daemon
	@deploy/install-deps.sh test
	@$(MAKE) --silent build/promtool/unpacked build/compose/bin/docker-compose
	$(DEPLOY_PYTEST) tests/deploy/test_compose.py

build/compose/bin/docker-compose:
	deploy/install-conda.sh build/compose docker-compose

# ---- The package ----

DEB = $(BUILD)/tensord_$(VERSION)_$(shell dpkg --print-architecture).deb

deb: ## install what is missing, and leave build/tensord_VERSION_ARCH.deb
	@deploy/install-deps.sh build deb
	$(RM) -r $(BUILD)/deb
	@$(MAKE) --silent install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/tensord \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	deploy/debian/pack.sh $(BUILD)/deb $(VERSION) $(DEB)

test-deb: deb ## check the package and its unit, and run its daemon, without installing it
	@deploy/install-deps.sh test deb-test
	DEB=$(DEB) $(DEPLOY_PYTEST) tests/deploy/test_deb.py
