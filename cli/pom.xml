<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.gpunode</groupId>
    <artifactId>gpunode</artifactId>
    <version>${revision}</version>
  </parent>
  <artifactId>gpunode-cli</artifactId>
  <description>The kubectl plugin. It is not part of the container image</description>

  <properties>
    <dist.jars>cli</dist.jars>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-core</artifactId>
      <version>${project.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-runtime</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-server-mock</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
