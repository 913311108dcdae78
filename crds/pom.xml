<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.gpunode</groupId>
    <artifactId>gpunode</artifactId>
    <version>${revision}</version>
  </parent>
  <artifactId>gpunode-crds</artifactId>
  <description>The API types: the two resources, their reasons and the well-known keys</description>

  <dependencies>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-client-api</artifactId>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>generator-annotations</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
      <version>3.2.2</version>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>crd-generator-api-v2</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <properties>
    <generated>${project.build.directory}/generated-crds</generated>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <executions>
          <!-- The product reads the checked-in CRDs. CrdWriterTest fails when they are stale. -->
          <execution>
            <id>package-crds</id>
            <phase>process-resources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <copy todir="${project.build.outputDirectory}/META-INF/fabric8" overwrite="true">
                  <fileset dir="${basedir}" includes="*.yaml"/>
                  <globmapper from="*.yaml" to="*.gpunode.dev-v1.yml"/>
                </copy>
              </target>
            </configuration>
          </execution>
          <!-- This execution belongs to no phase. 'make crds' runs it. -->
          <execution>
            <id>generate</id>
            <configuration>
              <target>
                <java classname="dev.gpunode.api.CrdWriter" classpathref="maven.test.classpath"
                      fork="true" failonerror="true">
                  <sysproperty key="slf4j.internal.verbosity" value="ERROR"/>
                  <arg value="${generated}"/>
                </java>
                <copy todir="${basedir}" overwrite="true">
                  <fileset dir="${generated}"/>
                  <globmapper from="*.gpunode.dev-v1.yml" to="*.yaml"/>
                </copy>
                <copy todir="${basedir}/../helm/gpunode/files/crds" overwrite="true">
                  <fileset dir="${basedir}" includes="*.yaml"/>
                </copy>
                <java classname="dev.gpunode.api.FieldReference" classpathref="maven.test.classpath"
                      fork="true" failonerror="true">
                  <sysproperty key="slf4j.internal.verbosity" value="ERROR"/>
                  <arg value="${basedir}/../docs/reference/fields.md"/>
                  <arg value="${basedir}/gpunodepolicies.yaml"/>
                  <arg value="${basedir}/gpunodes.yaml"/>
                </java>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
