"""moto, with stand-ins for the machines behind Batch and EC2, and for the documented permissions."""

import getpass
import io
import json
import logging
import threading
import xml.etree.ElementTree as Xml

import boto3
from batch_nodes import BatchNodes
from ec2_machines import Machine
from moto.core.config import default_user_config
from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    create_backend_app,
)
from stand_in import DEPLOY, free_port, lock, serve
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

ALLOWED = {
    action.split(":")[1].lower()
    for policy in DEPLOY.glob("iam-*.json")
    for statement in json.loads(policy.read_text())["Statement"]
    for action in statement["Action"]
}


def listen(application):
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.port}"


def answer(body, status=200, **headers):
    return Response(json.dumps(body), status, headers, content_type="application/json")


def refusal(request, code, status):
    if "Action" not in request.form:
        return answer({"message": "Refused"}, status, **{"x-amzn-ErrorType": code})
    error = f"<Error><Code>{code}</Code><Message>Refused</Message></Error>"
    return Response(f"<Response><Errors>{error}</Errors></Response>", status)


def set_text(element, path, text):
    for name in path.split("/"):
        found = element.find("{*}" + name)
        element = Xml.SubElement(element, name) if found is None else found
    element.text = text


class Aws:
    def __init__(self):
        default_user_config["batch"]["use_docker"] = False
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.inner = listen(self.moto)
        self.endpoint = listen(Request.application(self.respond))
        self.metadata = listen(Request.application(self.tell_metadata))
        self.port = free_port()
        self.batch, self.machines, self.count = BatchNodes(), {}, 0
        self.is_cold, self.capacity, self.faults, self.requests = False, 4, {}, []
        self.ec2 = self.client("ec2")
        self.image = self.ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]

        iam, batch = self.client("iam"), self.client("batch")
        role = iam.create_role(RoleName="role", AssumeRolePolicyDocument="{}")["Role"][
            "Arn"
        ]
        iam.create_instance_profile(InstanceProfileName="machine")
        place = batch.create_compute_environment(
            computeEnvironmentName="place",
            type="UNMANAGED",
            state="ENABLED",
            serviceRole=role,
        )
        order = [{"order": 1, "computeEnvironment": place["computeEnvironmentArn"]}]
        batch.create_job_queue(
            jobQueueName="queue",
            state="ENABLED",
            priority=1,
            computeEnvironmentOrder=order,
        )

    def client(self, service):
        return boto3.client(service, endpoint_url=self.inner, region_name="us-west-2")

    # Orders

    def reset(self):
        self.end_jobs("The test is over", "")
        self.end_machines("Client.UserInitiatedShutdown")
        self.batch.jobs, self.machines = {}, {}
        self.is_cold, self.capacity, self.faults, self.requests = False, 4, {}, []
        return {"endpoint": self.endpoint, "port": self.port, "user": getpass.getuser()}

    def set(self, name, value):
        setattr(self, name, value)

    def requests_of(self, action):
        return [body for name, body in self.requests if name == action.lower()]

    def end_jobs(self, reason, container_reason):
        for job in self.batch.running():
            job.end(reason, reason=container_reason)

    def end_machines(self, reason):
        for instance in self.machines:
            self.end_machine(instance, reason)

    def give_spot_notices(self):
        for machine in self.machines.values():
            machine.has_spot_notice = True

    def hang_machines(self):
        for machine in self.machines.values():
            machine.sandbox.kill()

    def endings(self):
        return [machine.ending for machine in self.machines.values()]

    def homes(self):
        return [str(machine.sandbox.home) for machine in self.machines.values()]

    def call_ec2(self, method, arguments):
        return json.loads(
            json.dumps(getattr(self.ec2, method)(**arguments), default=str)
        )

    def start_a_stranger(self):
        started = self.ec2.run_instances(ImageId=self.image, MinCount=1, MaxCount=1)
        return started["Instances"][0]["InstanceId"]

    # The services

    def end_machine(self, instance, reason):
        self.machines[instance].end(reason)
        self.ec2.terminate_instances(InstanceIds=[instance])

    def tick(self):
        self.batch.tick(self.is_cold, self.capacity)
        for instance, machine in self.machines.items():
            if machine.has_shut_down() and not machine.ending:
                machine.end("Client.InstanceInitiatedShutdown")
                end = "stop" if machine.stops else "terminate"
                self.call_ec2(f"{end}_instances", {"InstanceIds": [instance]})

    def tell_metadata(self, request):
        instance, path = request.path[1:].split("/", 1)
        if (request.method, path) == ("PUT", "latest/api/token"):
            return Response("token")
        if request.headers.get("X-aws-ec2-metadata-token") != "token":
            return Response(status=401)
        machine = self.machines.get(instance)
        is_asked = path == "latest/meta-data/spot/instance-action"
        has_notice = is_asked and machine and machine.has_spot_notice
        return answer({"action": "terminate"}, 200 if has_notice else 404)

    def respond(self, request):
        data = request.get_data()
        body = request.form.to_dict() or json.loads(data)
        target = request.headers.get("X-Amz-Target", request.path).replace("/", ".")
        action = body.get("Action", target.split(".")[-1]).lower()
        with lock:
            if action not in ALLOWED:
                return refusal(request, "AccessDenied", 403)
            if self.faults.get(action):
                return refusal(request, *self.faults[action].pop(0))
            self.requests.append((action, body))
            if action == "getparameter":
                return answer({"Parameter": {"Value": self.image}})
            if action == "describejobs" and len(body["jobs"]) > 100:
                return refusal(request, "ClientException", 400)
            if action == "describejobs":
                return answer({"jobs": self.batch.describe(body["jobs"])})
            if action == "cancelspotinstancerequests":
                return Response("<CancelSpotInstanceRequestsResponse/>")
            if action == "terminatejob":
                return answer(self.batch.terminate(body["jobId"], body["reason"]) or {})
            request.environ["wsgi.input"] = io.BytesIO(data)
            response = Response.from_app(self.moto, request.environ)
            if response.status_code == 200:
                self.follow(action, body, response)
            return response

    def follow(self, action, body, response):
        """Does what moto has only agreed to."""
        if action == "registerjobdefinition":
            arn = json.loads(response.data)["jobDefinitionArn"]
            self.batch.definitions[arn] = body["containerProperties"]
        elif action == "submitjob":
            self.batch.submit(body, json.loads(response.data)["jobId"])
        elif action == "runinstances":
            self.count += 1
            instance = Xml.fromstring(response.data).findtext(".//{*}instanceId")
            address = f"127.0.1.{self.count % 250 + 1}"
            self.machines[instance] = Machine(
                address, self.port, body, f"{self.metadata}/{instance}", self.is_cold
            )
        elif action == "startinstances":
            self.machines[body["InstanceId.1"]].boot()
        elif action == "terminateinstances" and body["InstanceId.1"] in self.machines:
            self.machines[body["InstanceId.1"]].end("Client.UserInitiatedShutdown")
        elif action == "describeinstances":
            root = Xml.fromstring(response.data)
            for item in root.findall(".//{*}instancesSet/{*}item"):
                machine = self.machines.get(item.findtext("{*}instanceId"))
                # moto makes addresses up, and nothing may try them.
                for address in ("ipAddress", "privateIpAddress"):
                    set_text(item, address, machine.address if machine else "")
                set_text(item, "stateReason/code", machine and machine.ending)
                if machine and machine.is_spot:
                    set_text(item, "spotInstanceRequestId", "sir-1")
            response.data = Xml.tostring(root)


logging.getLogger("werkzeug").setLevel(logging.ERROR)
serve(Aws())
